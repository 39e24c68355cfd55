"""Guessing the columns from a table's cells, and errors that offer the best guess as an option.

Entities recur as heads and as tails, while relations are few and stand in one column only.
"""

from collections.abc import Collection, Sequence
from itertools import combinations

from ..errors import InputError
from ..options import as_written, option
from ._header_words import header_roles, id_kind, is_auto_header, is_metadata, normalise
from ._rows import place
from ._tables import Sample
from ._truth_columns import has_low_probabilities, has_only_labels

UNIQUE_SHARE = 0.8  # distinct names per row, above which a column repeats too little for relations

_ALL_NEW = "has a new name in almost every row"
_WEIGHTS = "weight", "score", "rating", "count", "distance", "probability"
# These, and the ratios below, are round guesses. Too strict, and a good table needs `layout` to
# be read; too lax, and columns in the wrong order pass unnoticed.
_MIN_ROWS = 6  # below this, counts of distinct names say nothing
_MANY_RELATIONS = 20  # more than a file that is typed by hand is likely to have
_MAX_PHRASE_RELATIONS = 100  # by then even relations that are phrases have begun to repeat
_MIN_OVERLAP = 0.1  # of heads and tails; a few rows about the relations themselves stay below it
_MAX_COMPARED = 24  # columns, since each is compared with every other


def evident_relation(sample: Sample, three: Sequence[int], expected: Collection[str]) -> int | None:
    """The one of three columns that holds the relations, if the cells leave no doubt."""
    known = [i for i in three if expected and sample.values(i).is_in(list(expected)).all()]
    if len(known) == 1:
        return known[0]
    for i in three:
        j, k = (other for other in three if other != i)
        few = 2 * len(sample.values(i)) <= min(len(sample.values(j)), len(sample.values(k)))
        linked = _jaccard(sample, j, k)
        stray = max(_jaccard(sample, i, j), _jaccard(sample, i, k))
        if sample.has_integers(j) and sample.has_integers(k):  # which also overlap by chance
            same = linked == 1 and sample.count_shared(j, k) > _MIN_ROWS
            evident = (few or same) and len(sample) >= _MIN_ROWS and linked > 1.5 * stray
        else:
            evident = linked > stray and (few or (sample.count_shared(j, k) > 2 and not stray))
        if evident and linked >= _MIN_OVERLAP:
            return i
    return None


def why_not_triples(sample: Sample, three: Sequence[int], expected: Collection[str]) -> str | None:
    """What speaks against the middle column as the relation, worded to follow "but"; or None."""
    head, middle, tail = three
    evident = evident_relation(sample, three, expected)
    if evident not in (None, middle):
        return "holds entities"
    if expected and sample.values(middle).is_in(list(expected)).any():
        return None
    ids = all(map(sample.has_integers, three if len(sample) > 2 else [middle]))
    if sample.has_quantities(middle) and not ids:
        return "holds numbers or dates"
    if len(sample) >= _MIN_ROWS and (sample.column(head) == sample.column(tail)).all():
        return "stands between two equal columns"
    misnamed = _objection_to_name(sample, three)
    return misnamed if misnamed or evident == middle else _objection_to_counts(sample, three)


def _objection_to_name(sample: Sample, three: Sequence[int]) -> str | None:
    name, named = sample.name(three[1]), set(header_roles(sample.names).relations) & {*three}
    if named:
        return None if three[1] in named else f"so could {sample.title(min(named))}"
    if normalise(sample.name(three[2])) in _WEIGHTS:
        return f"{sample.title(three[2])} is no entity"
    caption = normalise(name).endswith(("title", "name"))
    misnamed = caption or id_kind(name) or (name and is_metadata(name))
    return "its name says otherwise" if misnamed else None


def _objection_to_counts(sample: Sample, three: Sequence[int]) -> str | None:
    """Judge by the numbers of distinct names, where shared names do not show the relation."""
    head, middle, tail = three
    if len(sample) < _MIN_ROWS or "?" in sample.values(head) or "?" in sample.values(tail):
        return None
    heads, relations, tails = (len(sample.values(i)) for i in three)
    all_new = relations > UNIQUE_SHARE * len(sample)
    if _jaccard(sample, head, tail) > _jaccard(sample, head, middle):
        # Facts that are drawn from prose have many relations too, but their entities recur.
        return _ALL_NEW if all_new and relations > _MAX_PHRASE_RELATIONS else None
    many = relations > _MANY_RELATIONS
    if many and all_new:
        return _ALL_NEW
    # Few tails are also what yes-or-no attributes give, and few heads the attributes of a few
    # things. So each takes a wide margin, and heads the wider one.
    answers = sample.all_match(tail, "(?i:yes|no|true|false)")
    few_tails = relations >= 3 * tails and (many or (4 * relations >= len(sample) and not answers))
    few_heads = relations >= 10 * heads if many else all_new and 3 < 3 * heads <= relations
    # A header of unknown words is more often that of a table of things than of triples.
    written = sample.names and not is_auto_header(sample.names)
    unknown = written and not header_roles(sample.names).relations
    if few_tails or few_heads or (unknown and relations > min(heads, tails)):
        return f"has {relations:,} names, and another column only {min(heads, tails):,}"
    return None


def other_head_column(sample: Sample, pair: Sequence[int], unknown: Sequence[int]) -> int | None:
    """A column that may be the real head, as `person` is in `person,relation,target,source`."""
    head, tail = pair
    if sample.count_shared(head, tail) and not sample.has_quantities(head):
        return None
    before = [i for i in unknown if i < min(pair)]
    if before and (len(before) > 1 or head > tail or len(sample.values(head)) == 1 < len(sample)):
        return before[0]
    linked = (i for i in unknown if sample.count_shared(i, tail) and not sample.has_quantities(i))
    return next(linked, None)


def clashing_kinds(sample: Sample, arguments: Sequence[int]) -> list[str] | None:
    """The kind of each column, if ids of different kinds collide: album 1 and artist 1."""
    kinds = [id_kind(sample.name(i)) for i in arguments]
    if not sample.names and len(arguments) == 3 and 0 in arguments:  # head relation tail time
        kinds[-1] = "time"
    for (i, one), (j, other) in combinations(zip(arguments, kinds, strict=True), 2):
        both_ids = one != other and sample.has_integers(i) and sample.has_integers(j)
        if both_ids and sample.count_shared(i, j):
            return kinds
    return None


def _jaccard(sample: Sample, i: int, j: int) -> float:
    """The share of the two columns' names that are in both."""
    shared = sample.count_shared(i, j)
    return shared and shared / (len(sample.values(i)) + len(sample.values(j)) - shared)


def columns_option(sample: Sample, relation: int | None, arguments: Sequence[int]) -> str:
    """The options that read these columns."""
    kinds = clashing_kinds(sample, arguments) or [""] * len(arguments)
    picks = list(map(sample.option_value, arguments))
    unnamed = sample.names and all(isinstance(pick, int) for pick in picks)
    picks = [f"{pick}={kind}" if kind else pick for pick, kind in zip(picks, kinds, strict=True)]
    if relation is not None:
        picks.insert(1 if len(picks) == 2 else 0, sample.option_value(relation))
    layout = [] if len(arguments) == 2 else [option("layout", "relation-first")]
    header = [option("header", True)] if unnamed else []
    return as_written(", ", " ").join([*layout, option("columns", picks), *header])


def ask_for_columns(sample: Sample, free: list[int], problem: str) -> InputError:
    filled = [i for i in free if i in sample.filled]
    relation, pair = _likely_columns(sample, filled)
    sentences = [f"{sample.where}: {problem}."]
    if sample.names:
        sentences.append(f"The columns are {sample.titles(filled)}.")
    meaning = "head and tail, of one relation" if relation is None else "head, relation and tail"
    sentences.append(f"Pick {meaning}, such as with {columns_option(sample, relation, pair)}.")
    if len(free) == 3 and not header_roles(sample.names).pairs:
        if relation is not None and sample.has_integers(relation):
            weighted = columns_option(sample, None, pair)
            sentences.append(f"If {sample.title(relation)} is a weight, pass {weighted}.")
        sentences.append(f"If the order is right as it is, pass {option('layout', 'triples')}.")
    return InputError(" ".join(sentences))


def too_wide_error(sample: Sample, free: list[int]) -> InputError:
    """For more than three columns, of which no header names the head and the tail."""
    if sample.names:
        return ask_for_columns(sample, free, "the header does not name head, relation and tail")
    long = next(sample.column(i) != "" for i in free[3:] if i in sample.filled)
    where = place(*sample.cells.filter(long).row(0)[:2])
    remedies = " ".join(_remedies_for_long_rows(sample, free, long.all()))
    return InputError(f"{where}: the row has more than three cells. {remedies}")


def _remedies_for_long_rows(sample: Sample, free: list[int], regular: bool) -> list[str]:
    first, second = free[:2]
    layout = option("layout", "relation-first")
    if len(free) == 4 and has_only_labels(sample, first) and not sample.has_integers(second):
        truth = f"If the first says whether the row is true, pass {option('truth', 1)}."
        return [truth, f"If it is the relation, pass {layout}."]
    apart = sample.has_integers(first) or not any(sample.count_shared(first, i) for i in free[1:3])
    if apart and len(sample.values(first)) < len(sample.values(second)):
        return [f"If it is `relation e1 e2 ...`, pass {layout}; else pass {option('columns')}."]
    if not regular:
        return [
            "Quote a name that holds the separator. If the row has several tails, give the file "
            f"the ending .sif. If it is `relation e1 e2 ...`, pass {layout}."
        ]
    relation, pair = _likely_columns(sample, free)
    ids = all(map(sample.has_integers, free))
    in_order = (ids or first in pair) and pair != [first, second]
    if in_order and why_not_triples(sample, free[:3], ()) is None:
        relation, pair = second, [first, free[2]]
    rest = [i for i in free if i != relation and i not in pair]
    remedies = [f"To leave the rest out, pass {columns_option(sample, relation, pair)}."]
    if relation is not None:
        everything = columns_option(sample, relation, pair + rest)
        at = 0 if ids else 1  # beside ids, a fourth column is more often a time than a weight
        remedies.insert(at, f"To take the rest as arguments, pass {everything}.")
    if rest == [free[3]] and has_low_probabilities(sample, free[3]):
        remedies.insert(0, f"If the last is a probability, pass {option('truth', free[3] + 1)}.")
    return remedies


def _likely_columns(sample: Sample, among: list[int]) -> tuple[int | None, list[int]]:
    """The best guess at the relation, if any column could be it, and at the head and the tail."""
    roles = header_roles(sample.names_of(among))
    names = [i for i in among if not sample.names or not is_metadata(sample.name(i))]
    names = [i for i in names if sample.has_integers(i) or not sample.has_quantities(i)]
    names = names[:_MAX_COMPARED] if len(names) > 1 else among
    words = [i for i in names if not sample.has_quantities(i)]
    named = [i for i in roles.relations if i in words or roles.sure_of_relation][:1]
    ids = {i for i in names if id_kind(sample.name(i))}

    def repeats(i: int) -> bool:
        return len(sample.values(i)) <= max(2, UNIQUE_SHARE * len(sample))

    def pair_score(pair: tuple[int, int]) -> tuple[bool, bool, int, bool, int]:
        """Best are words that recur in both columns, then ids, then columns of many names."""
        i, j = pair
        distinct = (sample.column(i) != sample.column(j)).any()
        shared = sample.count_shared(i, j) if distinct else 0
        fewest = min(len(sample.values(i)), len(sample.values(j)))
        alike = (i in words) == (j in words)
        return shared > 1 and i in words, {i, j} <= ids, shared, alike, fewest

    if not named and len(among) == 3:  # then the relation is the one that is left over
        fewest = min(among, key=lambda i: len(sample.values(i)))
        evident = evident_relation(sample, among, ())
        left = fewest if evident is None else evident
        if left in (words or names) and left not in ids and repeats(left):
            named = [left]
    ends = [i for i in names if i not in named]
    ends = ends if len(ends) > 1 else [i for i in among if i not in named]
    pair = list(max(combinations(ends, 2), key=pair_score, default=among[:2]))
    rest = [i for i in (words or ([] if ids else names)) if i not in pair and i not in ids]
    repeated = list(filter(repeats, rest))
    # Of several columns that repeat their values, the relation is the one nearest the entities.
    repeated.sort(key=lambda i: max(pair[0] - i, i - pair[-1], 0))
    return next(iter(named + repeated), None), pair
