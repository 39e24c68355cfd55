"""The keys that a database does not declare: those that the user gives, and those inferred."""

import re
from collections.abc import Iterator, Sequence

from ...errors import InputError, suggest
from ...options import option
from .._column_types import IGNORE, words_of
from ._database import Database, ForeignKey, Table

_KEY_WORDS = {"id", "key", "code", "no", "nr", "number", "num", "uuid", "pk", "fk", "ref"}
_OWN_TABLE_WORDS = {"parent", "manager", "reports", "boss", "supervisor", "predecessor"}
_FOUND = 0.9  # of a foreign key's values that its parent must have; the others are errors
_FEWEST_VALUES = 5  # for values alone to show a foreign key
_SHORTEST_STEM = 4  # letters, for `shipVia` to hint at `shippers`
_WIDEST_KEY = 3  # columns


def _singular(word: str) -> str:
    return re.sub(r"(?<=..)(?:ies|y)$|(?<=ss|sh|ch|.x|us)es$|(?<![su])s$", "", word)


def _stem(name: str) -> str:
    """`order_items`, `OrderItem` and `order_item_id` have the same."""
    words = words_of(name)
    words = words[:-1] if words[-1:] and words[-1] in _KEY_WORDS else words
    return _singular("".join(words))


def _is_key_like(column: str) -> bool:
    return not _KEY_WORDS.isdisjoint(words_of(column)[-1:])


def names_own_id(column: str, table: str) -> bool:
    """Such as `id` or `AlbumId` in `albums`."""
    return (
        _is_key_like(column) and _stem(column) in ("", _stem(table))
    ) or column.casefold() == f"{_stem(table)}id"


def names_table(column: str, table: str) -> bool:
    """Such as `artist`, `ArtistId` or `lead_artist_id` for `artists`."""
    words = words_of(column)
    tails = {_stem(" ".join(words[i:])) for i in range(len(words) if _is_key_like(column) else 1)}
    return bool(_stem(table)) and (
        _stem(table) in tails or column.casefold() == f"{_stem(table)}id"
    )


def settle_keys(database: Database, given: Sequence[str]) -> None:
    """`given` has texts such as `Album.AlbumId`, `Album.ArtistId=Artist` and `Album.Year=`."""
    parsed = [_parse(text, database) for text in given]
    for table, columns, parent in parsed:
        if parent is None:
            if not _identifies(table, columns):
                raise InputError(f"{_option()}: {table.full_name(*columns)} has blanks or repeats.")
            table.key, table.key_origin = columns, "given"
    for table in database.tables.values():
        if not (table.key and _identifies(table, table.key)):
            table.key, table.key_origin = _primary_key(table, database), "inferred"
    settled = {
        (table, name) for table, columns, parent in parsed if parent is not None for name in columns
    }
    for table in database.tables.values():
        table.foreign = [
            x for x in table.foreign if settled.isdisjoint((table, c) for c in x.columns)
        ]
    for table, columns, parent in parsed:
        if parent:
            table.foreign.append(_given_key(columns, parent, database))
    for table in database.tables.values():
        taken = {name for key in table.foreign for name in key.columns}
        free = [x for x in table.columns if x not in taken and (table, x) not in settled]
        table.foreign += _foreign_keys(table, free, database)
        table.foreign.sort(key=lambda key: list(table.columns).index(key.columns[0]))


def _option() -> str:
    return option("keys", flag="--key")


def _columns(text: str, database: Database) -> tuple[Table, tuple[str, ...]] | None:
    """Names may hold dots and commas themselves, so they are matched and not split."""
    for name, table in database.tables.items():
        rest = text.removeprefix(f"{name}.")
        columns = (rest,) if rest in table.columns else tuple(rest.split(","))
        if rest != text and all(column in table.columns for column in columns):
            return table, columns
    return None


def _parse(text: str, database: Database) -> tuple[Table, tuple[str, ...], str | None]:
    cuts = [(text[: mark.start()], text[mark.end() :]) for mark in re.finditer("=", text)]
    for left, parent in [(text, None), *cuts]:
        if found := _columns(left, database):
            return *found, parent
    known = (table.full_name(x) for table in database.tables.values() for x in table.columns)
    name = text.partition("=")[0]
    raise InputError(f"{_option()}: there is no column {name!r}.{suggest(name, known)}")


def _given_key(columns: tuple[str, ...], parent: str, database: Database) -> ForeignKey:
    table = database.tables.get(parent)
    if not (found := (table, table.key) if table else _columns(parent, database)):
        raise InputError(
            f"{_option()}: there is no table {parent!r}.{suggest(parent, database.tables)}"
        )
    if len(found[1]) != len(columns) or not _identifies(*found):
        raise InputError(f"{_option()}: {parent!r} has no key that fits {','.join(columns)}.")
    return ForeignKey(columns, found[0].name, found[1], "given")


def _can_be_key(table: Table, name: str) -> bool:
    type_, values, _ = table.columns[name]
    return type_ not in (IGNORE, "vector") and (type_ != "number" or bool((values % 1 == 0).all()))


def _identifies(table: Table, columns: Sequence[str]) -> bool:
    text = table.text(columns)
    return not text.null_count() and text.n_unique() == table.rows


def _primary_key(table: Table, database: Database) -> tuple[str, ...]:
    """A column that is named as its id, or else its first columns, if those look like ids."""
    usable = [name for name in table.columns if _can_be_key(table, name)]
    others = [name for name in database.tables if name != table.name]
    options: list[tuple[str, ...]] = [(name,) for name in usable if names_own_id(name, table.name)]
    refers = [_is_key_like(x) or any(names_table(x, other) for other in others) for x in usable]
    if usable and (refers[0] or table.columns[usable[0]].type != "number"):
        if not (refers[1:2] and all(refers[:2]) and any(names_table(usable[0], x) for x in others)):
            options.append((usable[0],))
        options += [tuple(usable[:n]) for n in range(2, _WIDEST_KEY + 1) if sum(refers[:n]) == n]
    return next((columns for columns in options if _identifies(table, columns)), ())


def _foreign_keys(table: Table, free: list[str], database: Database) -> Iterator[ForeignKey]:
    parents = [parent for parent in database.tables.values() if parent.key]
    for parent in parents:
        whole = len(parent.key) > 1 and parent is not table and set(parent.key) <= set(free)
        if (
            whole
            and set(parent.key) != set(table.key)
            and _share_found(table, parent.key, parent) >= _FOUND
        ):
            free = [name for name in free if name not in parent.key]
            yield ForeignKey(parent.key, parent.name, parent.key, "inferred")
    single = [parent for parent in parents if len(parent.key) == 1]
    for name in (name for name in free if _can_be_key(table, name)):
        for hint in (_names_it, _hints_at, _has_its_values):
            fitting = [
                parent
                for parent in single
                if (parent, (name,)) != (table, table.key)
                and hint(table, name, parent)
                and _share_found(table, [name], parent) >= _FOUND
            ]
            if len(fitting) == 1:
                yield ForeignKey((name,), fitting[0].name, fitting[0].key, "inferred")
            if fitting:
                break


def _share_found(table: Table, columns: Sequence[str], parent: Table) -> float:
    values = table.text(columns).drop_nulls()
    return int(values.is_in(parent.text(parent.key).implode()).sum()) / max(1, len(values))


def _names_it(table: Table, name: str, parent: Table) -> bool:
    same = words_of(name) == words_of(parent.key[0]) and names_own_id(name, parent.name)
    return names_table(name, parent.name) or (same and bool(_stem(name)))


def _hints_at(table: Table, name: str, parent: Table) -> bool:
    """As `reportsTo` does at its own table, and `shipVia` at `shippers`. An amount never does."""
    words = words_of(name)
    if parent is table:
        return not _OWN_TABLE_WORDS.isdisjoint(words)
    starts = any(
        len(word) >= _SHORTEST_STEM and _stem(parent.name).startswith(word) for word in words
    )
    linking = _is_key_like(name) or not {"via", "by", "to", "from"}.isdisjoint(words)
    return (name,) != table.key and (starts and linking)


def _has_its_values(table: Table, name: str, parent: Table) -> bool:
    """Any table has ids from 1, so numbers count only in a column that is named as an id."""
    values = table.text([name]).drop_nulls()
    if (name,) == table.key or values.head(1000).n_unique() < _FEWEST_VALUES:
        return False
    if values.head(1000).str.contains(r"\D").any():
        return True
    return words_of(name)[-1:] == ["id"] and 2 * values.n_unique() > parent.rows
