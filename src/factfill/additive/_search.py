"""Fitting one relation: its cells and features, a random search, and the fit with the best."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._bases import Subspaces
from ._cells import Block, all_cells, paired_product, sample_cells
from ._components import find_components, gather_features
from ._context import Context
from ._problem import Parameters, Penalties, Problem, logistic, low_rank
from ._solvers import backfit, minimise, two_step
from .settings import MOST_RANK, AdditiveSettings

_SEARCH_CELLS = 300_000  # fitted in all by default, which bounds the time of one relation's search
_MOST_TRIALS = 4  # the three usual settings, and a random one
_INNER_FOLDS = 4  # each inner fit still sees three quarters of the cells
_FEWEST_TRUE = 20  # with fewer true cells a search would fit noise, so the first setting is used
_SWEEPS = 10  # of backfitting, which has no test of convergence
_STOPS = (2, 4, 8, 16, 32)  # numbers of two-step updates to compare; doubling keeps them few
# A middling, a stronger and a weaker penalty.
_USUAL = [Penalties(0.3, 0.3, 1, 1), Penalties(1, 1, 10, 1), Penalties(0.03, 0.1, 1, 0.1)]


class Solution(NamedTuple):
    """A fitted relation, in the coordinates of the `Subspaces.frames`."""

    parameters: Parameters
    tails: np.ndarray  # the entities with a row of A of their own; the others share the last
    heads: np.ndarray  # likewise for B
    chosen: dict[str, Any]  # what each component of features chose
    tuning: Any = None  # what the search chose
    seconds: float = 0.0  # that the fit took, without the search

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {**self.parameters._asdict(), "tails": self.tails, "heads": self.heads}

    @staticmethod
    def restore(arrays: Mapping[str, np.ndarray], *rest: Any) -> "Solution":
        """From its `arrays`, and its fields from `chosen` on."""
        parameters = Parameters(*(arrays[name] for name in Parameters._fields))
        return Solution(parameters, arrays["tails"], arrays["heads"], *rest)

    def low_rank(self, frames: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        groups = _groups(self.tails, len(frames[0])), _groups(self.heads, len(frames[0]))
        return low_rank(frames, groups, self.parameters)

    def feature_logits(
        self, context: Context, relation: int, heads: np.ndarray, tails: np.ndarray
    ) -> np.ndarray:
        """The features' part of each pair's logit."""
        parts = gather_features(context, relation, self.chosen, heads, tails)
        return _side_by_side(parts, len(heads)) @ self.parameters.features

    def logits(
        self,
        context: Context,
        relation: int,
        frames: list[np.ndarray],
        heads: np.ndarray,
        tails: np.ndarray,
    ) -> np.ndarray:
        latent = paired_product(*self.low_rank(frames), heads, tails) + self.parameters.bias
        return latent + self.feature_logits(context, relation, heads, tails)

    @property
    def local(self) -> bool:
        return all(component.local for component in find_components(self.chosen).values())


def fit_relation(
    context: Context,
    relation: int,
    subspaces: Subspaces,
    settings: AdditiveSettings,
    rng: np.random.Generator,
    *,
    unknown: Sequence[int] | np.ndarray = (),
    tuning: Any = None,
    deadline: float = math.inf,
) -> Solution:
    """Fit the relation's cells, apart from the `unknown` ones (`head * entities + tail`).

    Settings are searched for on inner folds, until the deadline, unless `tuning` brings those of
    an earlier solution.
    """
    size, ends = context.size, context.pairs(relation)
    if settings.takes_all_cells(size):
        blocks, listed = all_cells(context, relation, unknown), [np.arange(size)] * 2
    else:  # without a true cell to tell them apart, entities would get nearly the same row
        blocks = sample_cells(context, relation, unknown, rng)
        listed = list(map(np.unique, ends[::-1]))
    groups = _groups(listed[0], size), _groups(listed[1], size)
    bare = Problem(subspaces.bases(relation), blocks, [], np.empty(0, bool), groups)

    def prepare(held: list[np.ndarray] | None) -> tuple[Problem, dict[str, Any]]:
        return _with_features(replace(bare, held=held), context, relation, settings)

    if tuning is None:
        tuning = _search(prepare, blocks, settings, rng, deadline)
    began, fits = time.monotonic(), []
    problem, chosen = prepare(None)
    for values, stop in tuning:
        penalties = Penalties(*values)
        part = problem.truncated(penalties.rank)
        fit = next(islice(_solve(part, penalties, settings.form), stop, None))
        subject = subspaces.frames[0].T @ part.bases.subject.vectors
        target = subspaces.frames[1].T @ part.bases.object.vectors
        fits.append(fit._replace(subject=fit.subject @ subject.T, object=fit.object @ target.T))
    mean = Parameters(*(np.mean(arrays, axis=0) for arrays in zip(*fits, strict=True)))
    return Solution(mean, listed[0], listed[1], chosen, tuning, time.monotonic() - began)


def _groups(listed: np.ndarray, size: int) -> np.ndarray:
    """Each entity's row of parameters. Those that are not listed share the last."""
    groups = np.full(size, len(listed))
    groups[listed] = np.arange(len(listed))
    return groups


def _side_by_side(parts: list[sparse.csc_array], cells: int) -> sparse.csc_array:
    return sparse.hstack([sparse.csc_array((cells, 0), dtype=np.float32), *parts], format="csc")


def _with_features(
    bare: Problem, context: Context, relation: int, settings: AdditiveSettings
) -> tuple[Problem, dict[str, Any]]:
    """Let each component choose its features on the cells in the loss, and compute them."""

    def residuals() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        for block, (label, weight) in zip(bare.blocks, bare.labels(), strict=True):
            (heads, tails), seen = block.ends(), weight > 0
            yield heads[seen], tails[seen], label[seen] - bare.rate, weight[seen]

    components = find_components(settings.names_of_components)
    chosen = {name: components[name].choose(context, relation, residuals()) for name in components}
    features, widths = [], []
    for block in bare.blocks:
        heads, tails = block.ends()
        parts = gather_features(context, relation, chosen, heads, tails)
        features.append(_side_by_side(parts, len(heads)))
        widths = [part.shape[1] for part in parts]
    of_pair = np.array([name in ("pair", "reverse", "totals", "products") for name in chosen], bool)
    further = np.repeat(~of_pair, widths)
    return replace(bare, features=features, further=further), chosen


def _solve(problem: Problem, penalties: Penalties, form: str) -> Iterator[Parameters]:
    """The fit or, for the two-step form, the fit at each point where it could stop."""
    if form == "logistic":
        yield minimise(problem, penalties)
        return
    start = next(islice(backfit(problem, penalties, "least-squares"), _SWEEPS - 1, None))
    if form == "least-squares":
        yield start
        return
    steps = islice(two_step(problem, penalties, start), _STOPS[-1])
    yield from (fit for count, fit in enumerate(steps, 1) if count in _STOPS)


def _candidates(settings: AdditiveSettings, rng: np.random.Generator) -> Iterator[Penalties]:
    """Three settings that often serve, and then log-uniform draws. The user's are kept."""
    fixed: dict[str, Any] = {"rank": settings.rank} if settings.rank else {}
    if settings.penalty:
        fixed |= dict.fromkeys(("entity", "pair", "further", "rescal"), settings.penalty)
    logistic_form = settings.form == "logistic"
    usual = _USUAL if logistic_form else [Penalties(p, p, p, p) for p in (3.0, 0.3, 30.0)]
    yield from (penalties._replace(**fixed) for penalties in usual)
    while True:
        drawn = np.exp(rng.uniform(np.log([0.01, 0.01, 0.1, 0.1]), np.log([3, 3, 30, 30])))
        drawn = drawn if logistic_form else 10 * drawn
        rank, pair_rank = rng.integers(8, MOST_RANK + 1, size=2).tolist()
        ranks = {"rank": rank, "pair_rank": None if logistic_form else pair_rank}
        yield Penalties(*drawn.tolist())._replace(**ranks | fixed)


def _search(
    prepare: Any,
    blocks: list[Block],
    settings: AdditiveSettings,
    rng: np.random.Generator,
    deadline: float,
) -> list[tuple[Penalties, int]]:
    """The best penalties, each with the index of its fit in `_solve`.

    The logistic form is judged by its loss, and the better half of its fits are averaged, since a
    few dozen held-out cells cannot pick one. The others are judged by average precision.
    """
    from sklearn.metrics import average_precision_score  # slow to import

    sizes = [len(block.ends()[0]) for block in blocks]
    trials = settings.trials or (_MOST_TRIALS if _MOST_TRIALS * sum(sizes) <= _SEARCH_CELLS else 1)
    candidates = list(dict.fromkeys(islice(_candidates(settings, rng), trials)))
    true = sum(block.labels()[0].sum() for block in blocks)
    if len(candidates) == 1 or true < _FEWEST_TRUE or time.monotonic() > deadline:
        return [(candidates[0], len(_STOPS) // 2 if settings.form == "two-step" else 0)]

    folds = [_stratified_folds(block.labels()[0], rng) for block in blocks]
    budget = _SEARCH_CELLS // (1 if settings.form == "logistic" else 4)  # backfitting is slower
    used = int(np.clip(budget // (sum(sizes) * len(candidates)), 1, _INNER_FOLDS))
    logits: dict[tuple[Penalties, int], list[np.ndarray]] = {}
    truth = []
    for fold in range(used):
        held = [np.flatnonzero(fold_of == fold) for fold_of in folds]
        problem = prepare(held)[0]
        truth += [np.array(b.labels())[:, at] for b, at in zip(blocks, held, strict=True)]
        for penalties in list(candidates):
            if logits and not fold and time.monotonic() > deadline:
                candidates.remove(penalties)
                continue
            part = problem.truncated(penalties.rank)
            for stop, fit in enumerate(_solve(part, penalties, settings.form)):
                found = (z[at] for z, at in zip(part.logits(fit), held, strict=True))
                logits.setdefault((penalties, stop), []).extend(found)
    label, weight = np.hstack(truth)

    def error(choice: tuple[Penalties, int]) -> float:
        z = np.concatenate(logits[choice])
        if settings.form == "logistic":
            return float(weight @ logistic(z, label)[0])
        return -float(average_precision_score(label, z, sample_weight=weight))

    kept = max(1, len(candidates) // 2) if settings.form == "logistic" else 1
    return sorted(logits, key=error)[:kept]


def _stratified_folds(label: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random fold for each cell, with the true cells divided evenly."""
    fold = np.empty(len(label), np.int8)
    fold[np.argsort(label + rng.random(len(label)))] = np.arange(len(label)) % _INNER_FOLDS
    return fold
