"""A deployed consortium: its folder, its SuperLink, and its runs."""
