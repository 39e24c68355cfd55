"""Finding the numbers that go together in each relation's facts."""

import json
from collections.abc import Iterator
from itertools import product

import numpy as np

from ...store import Facts
from .predict import EndNumber, NumberPart, Term, pairs_of

_FEWEST_FACTS, _MOST_FACTS = 30, 20_000  # with both numbers; more would not sharpen so few bins
_FACTS_PER_BIN, _MOST_BINS = 15, 12
_SHUFFLES = 4  # random pairs for each fact
_LEAST_GAIN = 0.05  # nats for each fact
_MOST_TERMS = 3  # of a relation; they are added as if they were independent
_MOST_ATTRIBUTES = 12  # at one end, the best covered; all pairs of them are tried


def fit_numbers(facts: Facts, relations: np.ndarray) -> NumberPart | None:
    """None if no relation has numbers that go together."""
    ordered = {name: x for name, x in facts.attributes.items() if x.is_ordered}
    numbers = [
        EndNumber(name, x.type == "number" and bool((x.value > 0).all()), of_partners=False)
        for name, x in ordered.items()
    ]
    values, terms = {number: number.own(facts) for number in numbers}, []
    for relation in relations[facts.schema.arity[relations] == 2].tolist() if ordered else ():
        found = sorted(_candidates(facts, relation, values), key=lambda pair: -pair[0])
        terms += [term for gain, term in found[:_MOST_TERMS] if gain > 0]
    settings = json.loads(json.dumps({"terms": terms}))  # as a model file gives them back
    return NumberPart("numbers", facts.schema, settings, {}) if terms else None


def _candidates(
    facts: Facts, relation: int, values: dict[EndNumber, np.ndarray]
) -> Iterator[tuple[float, Term]]:
    """Terms, each with the nats that it gains on all of the relation's facts, beyond the least."""
    pairs, ends = pairs_of(facts, relation), []
    for column in pairs.T:
        known = {number: np.isfinite(own[column]).sum() for number, own in values.items()}
        best = sorted(known, key=lambda number: -known[number])[:_MOST_ATTRIBUTES]
        ends.append({x: values[x][column] for x in best if known[x] >= _FEWEST_FACTS})
    options = [(x, y, ends[0][x], ends[1][y]) for x, y in product(*ends)]
    for end, own in enumerate(ends):
        for number, value in own.items():
            partners, other = number._replace(of_partners=True), pairs[:, 1 - end]
            total, count = (column[other] for column in partners.totals(facts, pairs, 1 - end))
            mean = (total - value) / np.where(count > 1, count - 1, np.nan)  # without this fact
            options.append(
                (partners, number, mean, value) if end else (number, partners, value, mean)
            )
    for head, tail, x, y in options:
        both = np.flatnonzero(np.isfinite(x + y))
        if len(both) >= _FEWEST_FACTS:
            some = both[:: len(both) // _MOST_FACTS + 1]
            gain, slope, edges, ratio = _fit(
                x[some], y[some], alike=head.attribute == tail.attribute
            )
            yield (gain - _LEAST_GAIN) * len(both), Term(relation, head, tail, slope, edges, ratio)


def _fit(
    x: np.ndarray, y: np.ndarray, *, alike: bool
) -> tuple[float, float, list[float], list[float]]:
    """The gain for each fact, the slope, the edges of the bins, and their log-likelihood ratios."""
    inner_x, inner_y = (values.clip(*np.quantile(values, [0.05, 0.95])) for values in (x, y))
    slope = 1.0 if alike or not inner_x.var() else np.cov(inner_x, inner_y)[0, 1] / inner_x.var()
    rng, linked = np.random.default_rng(0), y - slope * x
    random = np.concatenate([rng.permutation(y) - slope * x for _ in range(_SHUFFLES)])
    bins = min(_MOST_BINS, len(x) // _FACTS_PER_BIN)
    edges = np.unique(np.quantile(linked, [0.01, *np.arange(1, bins) / bins, 0.99]))
    true, false = (
        np.bincount(edges.searchsorted(r), minlength=len(edges) + 1) for r in (linked, random)
    )
    ratio = np.log((true + 1) / (false / _SHUFFLES + 1))
    gain = (true @ ratio - len(ratio)) / len(x)  # each bin fits about one nat of noise
    return float(gain), float(slope), edges.tolist(), ratio.tolist()
