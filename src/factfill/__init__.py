"""Learn the rules behind a table of facts, and rank the facts that are missing."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, to keep the start short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
