"""Which columns hold the relation and the arguments: by the options, the header or their order."""

from typing import NamedTuple

from ..errors import InputError, suggest
from ..options import option
from ..progress import log
from ._column_guesses import (
    ask_for_columns,
    clashing_kinds,
    columns_option,
    evident_relation,
    other_head_column,
    too_wide_error,
    why_not_triples,
)
from ._header_words import describes_argument, header_roles, is_index, is_metadata, normalise
from ._rows import ReadOptions, join_words
from ._tables import MAX_COLUMNS, Sample
from ._truth_columns import chosen_truth_column, has_only_labels, is_label_column


class Columns(NamedTuple):
    """Where the parts of a fact stand in a row."""

    relation: int | None  # None if the table's name is the relation
    arguments: list[int]
    ragged: bool = False  # whether a row may end before its last argument column
    kinds: tuple[str, ...] = ()  # a prefix for each argument's names, such as `album:`
    width: int = MAX_COLUMNS  # the most cells in a row, if no header says


def choose_columns(sample: Sample, options: ReadOptions) -> Columns:
    """Raises an error that names the option to pass, if there is more than one way to choose."""
    free = free_columns(sample, options)
    if options.columns is None:
        columns = _by_header(sample, free) or _by_order(sample, free, options)
    elif options.shared and (unaided := _despite_option(sample, free, options)):
        unused = option("columns")
        log.warning(f"{sample.where}: {unused} does not fit this table, so it is not applied.")
        columns = unaided
    else:
        columns = _by_option(sample, options)
    # In `relation e1 e2 e3` no column is a time, and a caller who wrote `=` has chosen the kinds.
    plain = columns.relation == 0 and not sample.names
    arguments = [i for i in columns.arguments if i in sample.filled]
    if not (plain or columns.kinds) and clashing_kinds(sample, arguments):
        raise InputError(
            f"{sample.where}: {sample.titles(arguments)} seem to count different things, "
            "but one number would be one entity. To keep them apart, pass "
            f"{columns_option(sample, columns.relation, arguments)}. If they count the same "
            "things, leave out what follows each `=`."
        )
    return columns


def free_columns(sample: Sample, options: ReadOptions) -> list[int]:
    """The columns that may hold part of a fact: neither ignored nor labels."""
    excluded = {*ignored_columns(sample, options), chosen_truth_column(sample, options)}
    every = range(max(len(sample.names), max(sample.filled, default=0) + 1))
    return [i for i in every if i not in excluded and not is_label_column(sample, i)]


def ignored_columns(sample: Sample, options: ReadOptions) -> set[int | None]:
    ignore = [options.ignore] if isinstance(options.ignore, str | int) else options.ignore
    return set(map(sample.find_optional, ignore))


def direction_column(sample: Sample) -> int | None:
    """The column in which Gephi marks each edge as directed or undirected."""
    named = (i for i, name in enumerate(sample.names) if normalise(name) in ("type", "direction"))
    return next((i for i in named if sample.all_match(i, "(?i:directed|undirected|mutual)")), None)


def picked_arguments(sample: Sample, options: ReadOptions) -> Columns:
    """Every column that the option `columns` picks, taken as an argument."""
    columns = []
    for name in options.column_names:
        found = sample.find(name)
        if found is None and name not in map(str, range(1, MAX_COLUMNS + 1)):
            raise InputError(
                f"{option('columns')}: there is no column {name!r} in {sample.where}."
                f"{suggest(name, sample.names)} Give names from the header, or numbers from 1."
            )
        columns.append(int(name) - 1 if found is None else found)  # short rows may lack it
    if twice := [sample.title(i) for i in columns if columns.count(i) > 1]:
        raise InputError(f"{option('columns')} picks {twice[0]} twice. Numbers count from 1.")
    parts = [str(column).partition("=") for column in options.columns or ()]
    kinds = tuple(kind and f"{kind}:" for _, _, kind in parts)
    return Columns(None, columns, False, kinds if any(mark for _, mark, _ in parts) else ())


def _by_option(sample: Sample, options: ReadOptions) -> Columns:
    count, ragged = len(options.column_names), options.layout == "relation-first"
    if count < 2 or (count > 3 and not ragged):
        raise InputError(
            f"{option('columns')} names {count} columns. It takes head, relation and tail; or head "
            f"and tail; or with {option('layout', 'relation-first')} the relation and then its "
            "arguments."
        )
    picked = picked_arguments(sample, options)
    if (at := options.relation_index) is None:
        return picked
    relation = picked.arguments.pop(at)
    return Columns(relation, picked.arguments, ragged, picked.kinds[:at] + picked.kinds[at + 1 :])


def _despite_option(sample: Sample, free: list[int], options: ReadOptions) -> Columns | None:
    """The columns that the table itself shows, if `columns` is plainly for another table."""
    arguments, at = list(map(sample.find, options.column_names)), options.relation_index
    lacks_one = None in (arguments[:2] if at == 0 else arguments)
    relation = None if at is None else arguments.pop(at)
    if options.picks_by_name and any(i is not None for i in arguments):
        return None
    try:
        plain = ReadOptions(relations=options.relations)
        unaided = _by_header(sample, free) or _by_order(sample, free, plain)
    except InputError:
        return None
    # Numbers fit any table that is wide enough, unless they make its relation an argument.
    if not lacks_one and (unaided.relation not in arguments or unaided.relation == relation):
        return None
    if lacks_one or header_roles(sample.names).complete:
        return unaided
    three = sorted(i for i in (*unaided.arguments, unaided.relation) if i is not None)
    if not options.relations and all(map(sample.has_integers, three)):
        return None
    evident = evident_relation(sample, three, options.relations)
    return unaided if evident == unaided.relation else None


def _by_header(sample: Sample, free: list[int]) -> Columns | None:
    """None if there is no header, or if it does not name the arguments."""
    direction = direction_column(sample)
    names = sample.names_of(set(free) - {direction})
    roles = header_roles(names)
    if not roles.pairs:
        return None
    if len(roles.pairs) > 1:
        choices = join_words([sample.titles(pair) for pair in roles.pairs], joint="or")
        raise ask_for_columns(sample, free, f"the head and the tail could be {choices}")
    arguments = roles.pairs[0]
    unknown = [i for i in sample.filled if i < len(names) and i not in arguments + roles.relations]
    unknown = [i for i in unknown if not is_metadata(names[i]) and not describes_argument(names[i])]
    rival = None if roles.sure_of_pair else other_head_column(sample, arguments, unknown)
    if rival is not None:
        problem = f"{sample.title(rival)} could be the head as well as {sample.title(arguments[0])}"
        raise ask_for_columns(sample, free, problem)

    relations = [i for i in roles.relations if i in sample.filled]
    if roles.sure_of_relation:
        relations = relations or roles.relations
    elif fractions := [i for i in relations if sample.has_fractions(i)]:
        raise ask_for_columns(sample, free, f"{sample.title(fractions[0])} holds no relations")
    if len(relations) > 1:
        choices = " or ".join(columns_option(sample, i, arguments) for i in relations)
        problem = f"{sample.titles(relations)} could each be the relation."
        raise InputError(f"{sample.where}: {problem} Pass {choices}.")
    unknown = [i for i in unknown if not sample.has_fractions(i) and not has_only_labels(sample, i)]
    if relations or not unknown:
        return Columns(relations[0] if relations else direction, arguments, roles.ragged)
    if unknown == [arguments[0] + 1] == [arguments[-1] - 1]:  # `source,how,target`
        return Columns(unknown[0], arguments)
    raise InputError(
        f"{sample.where}: the header does not say which column is the relation. If it is "
        f"{sample.title(unknown[0])}, pass {columns_option(sample, unknown[0], arguments)}. "
        f"If the table is of one relation, pass {columns_option(sample, None, arguments)}."
    )


def _by_order(sample: Sample, free: list[int], options: ReadOptions) -> Columns:
    if not sample.names:  # a table need not start in a sheet's first column
        free = [i for i in free if i >= sample.filled[0] or len(sample.filled) < 3]
    elif free and is_index(sample.name(free[0])) and (len(free) > 3 or not sample.name(free[0])):
        free = free[1:]
    width = max(sample.filled) + 1
    if options.layout == "relation-first" and not _are_triples(sample, free, options):
        unnamed = not sample.names and len(free) > 2
        if unnamed and set(sample.column(free[-1]).unique()[:3]) == {"1", "-1"}:
            raise InputError(
                f"{sample.where}: the last column holds 1 and -1. If they mark true and false "
                f"rows, pass {option('truth', free[-1] + 1)}. If not, list the columns with "
                f"{option('columns')}."
            )
        first, *rest = [*free, *range(max(width, len(sample.names)), MAX_COLUMNS + 2)]
        return Columns(first, rest, True)
    if not sample.names and len(free) == 4 and has_only_labels(sample, free[3]):
        free = free[:3]
    if len(free) > 3:
        raise too_wide_error(sample, free)
    if len(free) < 3:
        return _edge_list(sample, free, width)
    roles = header_roles(sample.names_of(free))
    if roles.sure_of_relation and len(roles.relations) == 1:  # `person,town,relation`
        return Columns(roles.relations[0], [i for i in free if i not in roles.relations])
    if not options.layout and (problem := why_not_triples(sample, free, options.relations)):
        problem = f"{sample.title(free[1])} should be the relation, but {problem}"
        raise ask_for_columns(sample, free, problem)
    return Columns(free[1], [free[0], free[2]], width=width)


def _are_triples(sample: Sample, free: list[int], options: ReadOptions) -> bool:
    """Whether the rows show that the relation-first layout was meant for another table."""
    if len(free) != 3 or (sample.column(free[2]) == "").any() or sample.has_integers(free[0]):
        return False
    if not options.shared or evident_relation(sample, free, options.relations) != free[1]:
        return False
    log.warning(f"{sample.where}: the rows are triples, so {option('layout')} is not applied.")
    return True


def _edge_list(sample: Sample, free: list[int], width: int) -> Columns:
    """Two columns are head and tail if they share names or hold integers. Otherwise ask."""
    if len(free) < 2 or len(sample.filled) < 2 or len(sample) < 2:
        return Columns(1, [0, 2], width=3)  # so that the missing cell is reported with its line
    if sample.count_shared(*free) or all(map(sample.has_integers, free)):
        return Columns(None, free, width=width)
    raise InputError(
        f"{sample.where}: there are two columns, so a cell is missing from `head relation tail`. "
        f"If they are the head and the tail, pass {columns_option(sample, None, free)}. "
        f"If the first is the relation, pass {option('layout', 'relation-first')}."
    )
