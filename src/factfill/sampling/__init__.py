"""What training sees of a graph: subgraphs, hidden facts and negatives."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, as some need PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
