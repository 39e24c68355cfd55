"""The command line: a thin layer over the API, which it imports only inside commands."""

from ._main import main, make_app
