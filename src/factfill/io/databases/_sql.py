"""Tables and declared keys from SQLite, DuckDB and database servers. All are opened read-only."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ...errors import InputError
from .._wide_tables import WideTable, from_values
from ._database import ForeignKey

_ROWS_AT_ONCE = 100_000  # that are held as Python objects
_READ_ONLY = {"mysql": "SET SESSION TRANSACTION READ ONLY"}
_READ_ONLY["mariadb"] = _READ_ONLY["mysql"]


class Declared(NamedTuple):
    table: WideTable
    key: tuple[str, ...] = ()
    foreign: Sequence[ForeignKey] = ()


def file_kind(path: Path) -> str | None:
    """`sqlite` or `duckdb`, by the file's first bytes."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(16)
    return (
        "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None
    )


def read_file(path: Path) -> list[Declared]:
    if (kind := file_kind(path)) is None:
        problem = "it is no SQLite or DuckDB file" if path.exists() else "there is no such file"
        raise InputError(f"Cannot read {path}: {problem}.")
    if kind == "duckdb":
        return _read_duckdb(path)
    import sqlalchemy

    uri = f"{path.resolve().as_uri()}?mode=ro"
    engine = sqlalchemy.create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True))
    return _read_engine(engine, str(path))


def read_url(text: str) -> list[Declared]:
    import sqlalchemy

    if re.match(r"[^/]*//[^/?]*@[^/?]*@", text):  # part of the password would pass for the host
        raise InputError(f"In {text}, write each @ of the password as %40.")
    try:
        url = sqlalchemy.make_url(text)
        if url.get_backend_name() in ("sqlite", "duckdb"):
            return read_file(Path(url.database or ""))
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        engine = sqlalchemy.create_engine(
            url,
            isolation_level="REPEATABLE READ" if url.get_backend_name() == "postgresql" else None,
        )
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"Cannot read {text}: install its driver, {error.name}.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"{text} is not the URL of a database that SQLAlchemy knows.") from None
    secrets = [url.password, *url.normalized_query.get("password", ())]
    return _read_engine(engine, text, [secret for secret in secrets if secret])


def _read_engine(engine: Any, source: str, secrets: Sequence[str] = ()) -> list[Declared]:
    import sqlalchemy

    try:
        with engine.connect() as connection:
            connection = connection.execution_options(postgresql_readonly=True)
            if statement := _READ_ONLY.get(engine.dialect.name):
                connection.exec_driver_sql(statement)
            inspector = sqlalchemy.inspect(connection)
            return [
                _read_table(connection, inspector, name) for name in inspector.get_table_names()
            ]
    except sqlalchemy.exc.SQLAlchemyError as error:
        problem = str(getattr(error, "orig", error)).splitlines()[0].rstrip(".")
        for secret in secrets:
            problem = problem.replace(secret, "***")
        raise InputError(f"Cannot read {source}: {problem}.") from None
    finally:
        engine.dispose()


def _select_all(name: str, columns: Sequence[str]) -> Any:
    """Columns have no types here, so that the values come as they are stored."""
    from sqlalchemy import column, quoted_name, select, table

    return select(table(quoted_name(name, True), *(column(quoted_name(x, True)) for x in columns)))


def _read_table(connection: Any, inspector: Any, name: str) -> Declared:
    columns = [column["name"] for column in inspector.get_columns(name)]
    foreign = [
        ForeignKey(
            tuple(key["constrained_columns"]), key["referred_table"], tuple(key["referred_columns"])
        )
        for key in inspector.get_foreign_keys(name)
        if not key["referred_schema"]
    ]
    key = tuple(inspector.get_pk_constraint(name)["constrained_columns"])
    return Declared(
        _as_table(name, columns, connection.execute(_select_all(name, columns))), key, foreign
    )


def _as_table(name: str, header: list[str], result: Any) -> WideTable:
    pieces: list[list[pl.Series]] = [[] for _ in header]
    while rows := result.fetchmany(_ROWS_AT_ONCE):
        for piece, values in zip(pieces, zip(*rows, strict=True), strict=True):
            piece.append(from_values(values))
    cells = pl.DataFrame({str(i): _joined(piece) for i, piece in enumerate(pieces)})
    return WideTable(
        f"<table {name}>", name, cells, pl.int_range(1, len(cells) + 1, eager=True), header, True
    )


def _joined(pieces: list[pl.Series]) -> pl.Series:
    """SQLite lets each cell have a type of its own."""
    frames = [piece.to_frame("cells") for piece in pieces or [from_values([])]]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def _read_duckdb(path: Path) -> list[Declared]:
    import duckdb

    settings: Any = {"enable_external_access": False}
    try:
        with closing(duckdb.connect(path, read_only=True, config=settings)) as connection:
            return list(_duckdb_tables(connection))
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None


def _duckdb_tables(connection: Any) -> Iterator[Declared]:
    """SQLAlchemy has no dialect of its own for DuckDB, but quotes names for it as for SQLite."""
    from sqlalchemy.dialects import sqlite

    own = "WHERE database_name = current_database() AND schema_name = current_schema()"
    for (name,) in connection.execute(f"SELECT table_name FROM duckdb_tables() {own}").fetchall():
        constraints = connection.execute(
            "SELECT constraint_type, constraint_column_names, referenced_table, "
            f"referenced_column_names FROM duckdb_constraints() {own} AND table_name = ?",
            [name],
        ).fetchall()
        key = next((tuple(row[1]) for row in constraints if row[0] == "PRIMARY KEY"), ())
        foreign = [
            ForeignKey(tuple(x), parent, tuple(y))
            for kind, x, parent, y in constraints
            if kind == "FOREIGN KEY"
        ]
        quoted = sqlite.dialect().identifier_preparer.quote_identifier(name)
        result = connection.execute(f"SELECT * FROM {quoted}")
        yield Declared(_as_table(name, [x[0] for x in result.description], result), key, foreign)
