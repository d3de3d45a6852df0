"""A bank's side: encoders, the Flower node, and what the bank does with a release."""

import lazy_loader

# The names are in `__init__.pyi`. They load when used, so that a node or a scoring service imports only its own code.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
