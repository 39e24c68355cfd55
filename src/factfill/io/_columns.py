"""Which columns hold the relation and the arguments: by the options, the header or their order."""

from typing import NamedTuple

from ..errors import InputError, suggest
from ..progress import log
from ._column_evidence import clashing_kinds, evident_relation, why_not_triples, other_head_column
from ._header_words import describes_argument, is_metadata, is_index, normalise, header_roles
from ._column_errors import ask_for_columns, columns_option, too_wide_error
from ._rows import ReadOptions, join_words
from ._sample import Sample
from ._tables import MAX_COLUMNS
from ._truth_columns import chosen_truth_column, has_only_labels, is_label_column

_SIGNS = {"1", "-1"}
_DIRECTIONS = "(?i:directed|undirected|mutual)"


class Columns(NamedTuple):
    """Where the parts of a fact stand in a row."""

    relation: int | None  # None if the table's name is the relation
    arguments: list[int]
    ragged: bool = False  # whether a row may end before its last argument column
    kinds: tuple[str, ...] = ()  # what goes before each argument's names
    width: int = MAX_COLUMNS  # the most cells in a row, if no header says

    @property
    def taken(self) -> set[int]:
        return {*self.arguments, *([] if self.relation is None else [self.relation])}


def choose_columns(sample: Sample, options: ReadOptions) -> Columns:
    """The one reading that fits, or an error with the option that settles it."""
    free = free_columns(sample, options)
    if options.columns is None:
        columns = _by_header(sample, free) or _by_order(sample, free, options)
    elif options.shared and (unaided := _reading_without_columns(sample, free, options)):
        log.warning(f"{sample.where}: --columns does not fit this table, so it is not applied.")
        columns = unaided
    else:
        columns = _by_option(sample, options)
    # In `relation e1 e2 e3` no column is a time, and an `=` shows that kinds were thought of.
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
    """The columns that --ignore and --truth leave, and whose names do not mark them as labels."""
    excluded = {*map(sample.find_optional, options.ignore), chosen_truth_column(sample, options)}
    every = range(max(len(sample.names), max(sample.filled, default=0) + 1))
    return [i for i in every if i not in excluded and not is_label_column(sample, i)]


def direction_column(sample: Sample) -> int | None:
    """Gephi's `Type`."""
    named = (i for i, name in enumerate(sample.names) if normalise(name) in ("type", "direction"))
    return next((i for i in named if sample.all_match(i, _DIRECTIONS)), None)


def picked_arguments(sample: Sample, options: ReadOptions) -> Columns:
    """All that --columns picks, as arguments."""
    columns = [_picked_column(sample, name) for name in options.column_names]
    if twice := [i for i in columns if columns.count(i) > 1]:
        raise InputError(f"--columns picks {sample.title(twice[0])} twice. Numbers count from 1.")
    parts = [column.partition("=") for column in options.columns or ()]
    kinds = tuple(kind and f"{kind}:" for _, _, kind in parts)
    return Columns(None, columns, False, kinds if any(mark for _, mark, _ in parts) else ())


def _picked_column(sample: Sample, name: str) -> int:
    if (found := sample.find(name)) is not None:
        return found
    if name in map(str, range(1, MAX_COLUMNS + 1)):  # which a row of fewer arguments may lack
        return int(name) - 1
    raise InputError(
        f"--columns: there is no column {name!r} in {sample.where}.{suggest(name, sample.names)} "
        "Give names from the header, or numbers from 1."
    )


def _by_option(sample: Sample, options: ReadOptions) -> Columns:
    count, ragged = len(options.column_names), options.layout == "relation-first"
    if count < 2 or (count > 3 and not ragged):
        raise InputError(
            f"--columns names {count} columns. It takes head, relation and tail; or head and "
            "tail; or with --layout relation-first the relation and then its arguments."
        )
    picked = picked_arguments(sample, options)
    if (at := options.relation_index) is None:
        return picked
    relation = picked.arguments.pop(at)
    return Columns(relation, picked.arguments, ragged, picked.kinds[:at] + picked.kinds[at + 1 :])


def _reading_without_columns(sample: Sample, free: list[int], options: ReadOptions) -> Columns | None:
    """The table's own reading, if it shows that --columns was meant for another of the command."""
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
    if lacks_one:
        return unaided
    # Numbers fit any table that is wide enough, unless they make its relation an argument.
    if unaided.relation not in arguments or unaided.relation == relation:
        return None
    if header_roles(sample.names).complete:
        return unaided
    three = sorted(unaided.taken)
    if not options.relations and all(map(sample.has_integers, three)):
        return None
    return unaided if evident_relation(sample, three, options.relations) == unaided.relation else None


def _by_header(sample: Sample, free: list[int]) -> Columns | None:
    """None if there is no header, or if it does not name the arguments."""
    direction = direction_column(sample)
    names = [name if i in free and i != direction else "" for i, name in enumerate(sample.names)]
    roles = header_roles(names)
    if not roles.pairs:
        return None
    if len(roles.pairs) > 1:
        choices = join_words([sample.titles(pair) for pair in roles.pairs], joint="or")
        raise ask_for_columns(sample, free, f"the head and the tail could be {choices}")
    arguments = roles.pairs[0]
    unknown = [
        i
        for i, name in enumerate(names)
        if i in sample.filled and i not in (*arguments, *roles.relations)
        if not is_metadata(name) and not describes_argument(name)
    ]
    if not roles.sure_of_pair and (rival := other_head_column(sample, arguments, unknown)) is not None:
        problem = f"{sample.title(rival)} could be the head as well as {sample.title(arguments[0])}"
        raise ask_for_columns(sample, free, problem)

    relations = [i for i in roles.relations if i in sample.filled]
    if roles.sure_of_relation:
        relations = relations or roles.relations
    elif fractions := [i for i in relations if sample.has_fractions(i)]:
        raise ask_for_columns(sample, free, f"{sample.title(fractions[0])} holds no relations")
    if len(relations) > 1:
        choices = " or ".join(columns_option(sample, i, arguments) for i in relations)
        raise InputError(
            f"{sample.where}: {sample.titles(relations)} could each be the relation. "
            f"Pass {choices}."
        )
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
        if (
            not sample.names
            and len(free) > 2
            and set(sample.column(free[-1]).unique()[:3]) == _SIGNS
        ):
            raise InputError(
                f"{sample.where}: the last column holds 1 and -1. If they mark true and false "
                f"rows, pass --truth {free[-1] + 1}. If not, list the columns with --columns."
            )
        first, *rest = [*free, *range(max(width, len(sample.names)), MAX_COLUMNS + 2)]
        return Columns(first, rest, True)
    if not sample.names and len(free) == 4 and has_only_labels(sample, free[3]):
        free = free[:3]
    if len(free) > 3:
        raise too_wide_error(sample, free)
    if len(free) < 3:
        return _edge_list(sample, free, width)
    roles = header_roles([name if i in free else "" for i, name in enumerate(sample.names)])
    if roles.sure_of_relation and len(roles.relations) == 1:  # `person,town,relation`
        return Columns(roles.relations[0], [i for i in free if i not in roles.relations])
    if not options.layout and (problem := why_not_triples(sample, free, options.relations)):
        problem = f"{sample.title(free[1])} should be the relation, but {problem}"
        raise ask_for_columns(sample, free, problem)
    return Columns(free[1], [free[0], free[2]], width=width)


def _are_triples(sample: Sample, free: list[int], options: ReadOptions) -> bool:
    """Whether the rows show that --layout relation-first was meant for another table."""
    if len(free) != 3 or (sample.column(free[2]) == "").any() or sample.has_integers(free[0]):
        return False
    if not options.shared or evident_relation(sample, free, options.relations) != free[1]:
        return False
    log.warning(f"{sample.where}: the rows are triples, so --layout is not applied.")
    return True


def _edge_list(sample: Sample, free: list[int], width: int) -> Columns:
    """Two columns are the arguments of one relation if they share names, or else a doubt."""
    if len(free) < 2 or len(sample.filled) < 2 or len(sample) < 2:
        return Columns(1, [0, 2], width=3)  # which finds the missing cell
    if sample.count_shared(*free) or all(map(sample.has_integers, free)):
        return Columns(None, free, width=width)
    raise InputError(
        f"{sample.where}: there are two columns, so a cell is missing from `head relation tail`. "
        f"If they are the head and the tail, pass {columns_option(sample, None, free)}. "
        "If the first is the relation, pass --layout relation-first."
    )
