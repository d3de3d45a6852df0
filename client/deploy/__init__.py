"""A deployed bank: its folder, its loan file, and its SuperNode."""
