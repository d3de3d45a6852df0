"""A bank's Flower node. Everything that leaves the bank is in `outbound.py`."""
