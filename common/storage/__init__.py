"""Keeping things on disk: whole or not at all, private, checked on reading, and without pickle."""
