"""Reading a database: tables with typed columns, and the keys that join them."""

from ._database import Database, ForeignKey, Table
from ._graph import as_graph, as_rows
from ._sources import database_of, looks_like_database, read_database
