"""Files and frames in and out, and the identity of a category."""
