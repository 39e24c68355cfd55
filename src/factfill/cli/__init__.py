"""The command line: a thin layer over the API.

A new command is a function whose parameters are its options, listed in `_main._COMMANDS`. So that
`--help` is quick, whatever loads Polars or NumPy is imported inside the command. `api` is lazy.
"""

from ._main import main, make_app
