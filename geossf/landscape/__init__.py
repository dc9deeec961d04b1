"""Layers, and sampling them at points and along lines."""

import lazy_loader

# `gs.layers` is looked up as an attribute of this package, before anything has imported it.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["layers"])
