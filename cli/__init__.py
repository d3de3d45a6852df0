"""The `fedenc` command. Each command parses, calls one function and prints."""
