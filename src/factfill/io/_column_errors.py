"""Errors about a table's columns, each with the `columns` option that is most likely right."""

from collections.abc import Sequence
from itertools import combinations

from ..errors import InputError
from ..options import as_written, option
from ._column_evidence import UNIQUE_SHARE, clashing_kinds, evident_relation, why_not_triples
from ._header_words import header_roles, id_kind, is_metadata
from ._rows import place
from ._sample import Sample
from ._truth_columns import has_low_probabilities, has_only_labels

_MAX_COMPARED = 24  # columns, since each is compared with every other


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
