"""What users call: `fit`, `load`, and the verbs of a `Model` and of a `Reasoner`."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, as `fit` needs PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
