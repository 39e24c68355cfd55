"""What a table's cells say for or against a reading of its columns.

Entities recur as heads and as tails, while relations are few and stand in one column only.
"""

from collections.abc import Collection, Sequence
from itertools import combinations

from ._header_words import header_roles, id_kind, is_auto_header, is_metadata, normalise
from ._sample import Sample

UNIQUE_SHARE = 0.8  # distinct names per row, above which a column repeats too little for relations

_ALL_NEW = "has a new name in almost every row"
_WEIGHTS = "weight", "score", "rating", "count", "distance", "probability"
# These, and the ratios below, are round guesses. Too strict, and a good table needs `layout` to
# be read; too lax, and columns in the wrong order pass unnoticed.
_MIN_ROWS = 6  # below this, counts of distinct names say nothing
_MANY_RELATIONS = 20  # more than a file that is typed by hand is likely to have
_MAX_PHRASE_RELATIONS = 100  # by then even relations that are phrases have begun to repeat
_MIN_OVERLAP = 0.1  # of heads and tails; a few rows about the relations themselves stay below it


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
    if misnamed or evident == middle:
        return misnamed
    return _objection_to_counts(sample, three)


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
