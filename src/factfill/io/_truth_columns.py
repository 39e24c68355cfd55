"""Columns that say whether a row is true."""

import re
from typing import NamedTuple

import polars as pl

from ..errors import InputError
from ..options import option
from ._header_words import is_metadata, normalise
from ._rows import ReadOptions, join_words, refuse
from ._tables import Sample

_BOOLEANS = "1/0 1.0/0.0 +1/-1 y/n yes/no t/f true/false"
_VERDICTS = (
    "+/- 1.0/-1.0 pos/neg positive/negative correct/incorrect right/wrong valid/invalid "
    "confirmed/refuted accepted/rejected supported/negated true/not ✓/✗ ✔/✘"
)


def _meanings(pairs: str) -> dict[str, bool]:
    return {word: i == 0 for pair in pairs.split() for i, word in enumerate(pair.split("/"))}


_IS_TRUE = _meanings(f"{_BOOLEANS} {_VERDICTS}")
_IS_NEGATED = _meanings(_BOOLEANS) | {"not": True, "negated": True, "x": True, "": False}

# Names of columns. Each may also start with `is`, as in `is_true`.
_TRUTHS = {"label", "truth", "true", "truthvalue", "groundtruth", "gold", "correct", "holds", "y"}
_NEGATIONS = {"negated", "negation", "negative", "neg", "false", "not", "incorrect", "wrong"}
_WITHDRAWN = {"deprecated", "retracted", "refuted"}
_NEGATIONS |= _WITHDRAWN
_PROBABILITIES = {"probability", "prob", "proba"}
_CONFIDENCE = re.compile("p|conf|score|.*(?:prob|confidence|certainty|plausibility|likelihood).*")
_MAX_CLASSES = 3  # values in a column of labels: true, false and undecided


class TruthColumn(NamedTuple):
    column: int
    negated: bool = False
    estimate: bool = False  # a probability: a row below 0.5 is improbable, not stated to be false
    known: int | None = None  # the column in which `score` marks the claims that are given facts
    guessed: bool = False  # whether neither a header nor an option named it


def is_label_column(sample: Sample, i: int) -> bool:
    """Whether its name and its cells both say that it marks rows as true or false."""
    word = _header_word(sample, i)
    if word not in _TRUTHS | _NEGATIONS | _PROBABILITIES or i not in sample.filled:
        return word in _NEGATIONS
    if word == "y" or sample.has_integers(i):  # a coordinate, or the number of a class
        return _all_parse(sample, i) and not (word == "y" and "x" in map(normalise, sample.names))
    cells = sample.column(i).filter(sample.column(i) != "")  # `label` may also be a caption
    return 2 * _parse_labels(cells).null_count() <= len(cells)


def has_low_probabilities(sample: Sample, i: int) -> bool:
    return _all_parse(sample, i) and not _parse_labels(sample.values(i)).all()


def has_only_labels(sample: Sample, i: int) -> bool:
    """Whether every cell is a label, in any spelling, and some row is false."""
    meanings = {_IS_TRUE.get(value.lower()) for value in _few_values(sample, i)}
    return False in meanings and None not in meanings


def chosen_truth_column(sample: Sample, options: ReadOptions) -> int | None:
    truth = options.truth
    return None if truth is None else sample.find_optional(str(truth).removeprefix("not:"))


def find_truths(sample: Sample, spare: list[int], options: ReadOptions) -> list[TruthColumn]:
    """The spare columns that say which rows are true. A doubtful one raises an error."""
    chosen = chosen_truth_column(sample, options)
    words = {i: _header_word(sample, i) for i in spare}
    if options.truth and chosen is not None and chosen in spare:
        negated = str(options.truth).startswith("not:") or words[chosen] in _NEGATIONS
        return [TruthColumn(chosen, negated, bool(_CONFIDENCE.fullmatch(words[chosen])))]
    if not sample.names and spare == sample.filled[-1:] and has_only_labels(sample, spare[0]):
        return [TruthColumn(spare[0], guessed=chosen is None)]
    named = [i for i in spare if words[i] in _TRUTHS | _NEGATIONS]
    named = [i for i in named if words[i] in _NEGATIONS or is_label_column(sample, i)]
    stated = [TruthColumn(i, words[i] in _NEGATIONS) for i in named]
    known = next((i for i in spare if words[i] == "known" and _all_parse(sample, i)), None)
    estimates = [TruthColumn(i, False, True, known) for i in spare if words[i] in _PROBABILITIES]
    for i in () if stated or estimates else spare:
        if _may_hold_labels(sample, i):
            raise _ask_about(sample, i)
    return stated or estimates


def _ask_about(sample: Sample, i: int) -> InputError:
    shown = join_words(sorted(map(repr, sample.column(i).unique(maintain_order=True)[:4])))
    name = sample.option_value(i)
    reverse = option("truth", f"not:{name}")
    remedy = f"pass {option('truth', name)}, or {reverse} if it marks the false ones"
    return InputError(
        f"{sample.where}: {sample.title(i)} holds {shown:.200}, so it may say whether each row is "
        f"true. If it does, {remedy if _all_parse(sample, i) else 'write 1 and 0 in it'}. "
        f"If it does not, pass {option('ignore', name)}."
    )


def row_labels(sample: Sample, truths: list[TruthColumn]) -> pl.Series:
    """A row is true if no column says otherwise. Null if there is no such column."""
    label = pl.repeat(True if truths else None, len(sample), dtype=pl.Boolean, eager=True)
    for truth in truths:
        cells = sample.column(truth.column)
        if truth.negated:
            stated = ~_look_up(cells, _IS_NEGATED)
        else:
            stated = _parse_labels(cells)
            if not stated.any() and not truth.estimate:  # only the false rows are marked
                stated = stated.scatter((cells == "").arg_true(), True)
        title, ignore = sample.title(truth.column), sample.option_value(truth.column)
        problem = f"{title} must be 1 or 0, true or false, or a probability."
        remedy = f"If it says something else, pass {option('ignore', ignore)}."
        refuse(sample.cells, stated.is_null(), f"{problem} {remedy}")
        if truth.known is not None:
            stated = stated | _parse_labels(sample.column(truth.known)).fill_null(False)
        label = label & stated
    return label


def _header_word(sample: Sample, i: int) -> str:
    word = normalise(sample.name(i))
    return word[2:] if word.startswith("is") and word[2:] in _TRUTHS | _NEGATIONS else word


def _look_up(cells: pl.Series, meanings: dict[str, bool]) -> pl.Series:
    return cells.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def _parse_labels(cells: pl.Series) -> pl.Series:
    """True, false, or null for a cell that is neither a label nor a probability."""
    digits = cells.str.replace(",", ".", literal=True).str.replace(" ?%$", "e-2")
    number = digits.cast(pl.Float64, strict=False)
    cells = _look_up(cells, _IS_TRUE)
    return (number >= 0.5).zip_with(number.is_between(0, 1).fill_null(False), cells)


def _few_values(sample: Sample, i: int) -> list[str]:
    """The column's values, or a few of them if there are more than labels could have."""
    return sample.column(i).unique()[: len(_IS_TRUE) + 1].to_list()


def _all_parse(sample: Sample, i: int) -> bool:
    return i in sample.filled and not _parse_labels(sample.values(i)).has_nulls()


def _may_hold_labels(sample: Sample, i: int) -> bool:
    """Whether leaving the column out could turn false rows into facts."""
    word = _header_word(sample, i)
    values = {value.lower() for value in _few_values(sample, i)}
    if _CONFIDENCE.fullmatch(word) and _all_parse(sample, i):
        return has_low_probabilities(sample, i)
    if word in _TRUTHS:  # labels in unknown words (`ja`, `nein`), or one caption per relation
        captions = any(
            len(sample.values(j)) == len(values) == sample.cells[:, [i + 2, j + 2]].n_unique()
            for j in sample.filled
            if j != i and normalise(sample.name(j)).startswith(("rel", "pred", "type"))
        )
        few = 1 < len(values) <= min(_MAX_CLASSES, max(2, len(sample) - 1))
        return (few and not captions) or word not in ("label", "y")
    if values & _WITHDRAWN and len(values) <= _MAX_CLASSES:  # such as Wikidata's ranks
        return True
    if sample.name(i) and is_metadata(sample.name(i)) and word != "value":
        return False
    if not sample.name(i) and sample.column(i).to_list() == ["0", "1"][: len(sample)]:
        return False  # the index of a short frame
    marked = values & _IS_TRUE.keys()
    if others := values - marked - {""}:  # such as `pending`, beside `confirmed` and `refuted`
        both = len({_IS_TRUE[value] for value in marked}) == 2
        return both and len(others) < _MAX_CLASSES and not sample.has_quantities(i)
    return len({_IS_TRUE.get(value) for value in values}) > 1 or values <= {"false", "no", "-1"}
