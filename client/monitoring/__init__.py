"""Watching a release, and replacing it safely."""
