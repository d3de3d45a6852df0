"""Which encoder suits each of a file's columns."""
