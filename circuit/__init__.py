"""Hopfield networks as analog circuits: simulate them, draw them, and export them to SPICE.

Names load on first use, so that importing the package, and `circuit --help`, stay quick. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
