"""Checks the annotated shapes of arrays while the tests run. This must precede their imports."""

import sys

from jaxtyping import install_import_hook

CHECKED = "logic", "inference", "models", "sampling", "kernels.anchored.reference"

if sys.version_info < (3, 15):  # where the hook of jaxtyping 0.3.11 fails
    install_import_hook([f"factfill.{name}" for name in CHECKED], "beartype.beartype")
