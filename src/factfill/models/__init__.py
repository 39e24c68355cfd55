"""The models, one folder each, and the registry through which everything else finds them."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, as some need PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
