"""The logistic additive model of one relation (Jiang, Tresp and Krompass), and RESCAL."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, as some need SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
