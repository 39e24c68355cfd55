"""The facts that a fit learns from, and those that it holds out to choose and calibrate on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..evaluation import FEWEST_TO_TELL, HeldOut
from ..inference import Constraints, GraphStatistics
from ..options import option
from ..progress import counted, log
from ..store import (
    ABSENT,
    Claims,
    Facts,
    Mirrors,
    constant_mirrors,
    find_mirrors,
    hold_out_with_mirrors,
)
from ._calibration import CLAIMS_PER_PROBE, Missing
from ._request import FitRequest

_HELD_SHARE = 0.1
MOST_HELD = 2000
_WANTED_HELD, _MOST_HELD_SHARE = 30, 0.25
"""A small graph gives more than its tenth, to have enough facts to validate on."""
_PROBES = 1500
_PASSES = 4
"""Over the held-out queries, to blend, check and calibrate."""
_QUERIES_FIRST = 0.6
"""Their part of the work, where time is short. Everything rests on them, and little on probes."""
_MOST_PRIORS = 1 << 25


@dataclass(frozen=True)
class ValidationSplit:
    graph: Facts
    targets: np.ndarray  # the ids of its facts of the relations that are calibrated on
    true: Claims  # the held-out facts whose entities the graph has, shuffled
    held_out: HeldOut  # a sample of their queries
    probes: int  # the number of other queries to calibrate on
    missing: Missing
    missing_share: float
    apart: bool  # whether the held-out facts are outside the graph
    constraints: Constraints  # of the graph
    mirrors: Mirrors  # the relations that are always listed both ways
    statistics: GraphStatistics  # of the facts that were given to learn from

    @staticmethod
    def of(request: FitRequest, valid: Facts | None, missing_share: float) -> "ValidationSplit":
        """`valid` has the request's schema. Without it, some of the facts are held out."""
        mirrors = [] if valid else constant_mirrors(request.facts)
        graph, test = (
            (request.facts, valid.within(request.facts)) if valid else _split(request, mirrors)
        )
        if not len(test):
            raise InputError(
                f"{option('valid')} has no fact whose entities are all among the facts."
            )
        if valid and (shared := test.find(graph.claims()) != ABSENT).any():
            graph = graph.subset(~shared)
            if not len(request.targets(graph)):
                raise InputError(
                    f"{option('valid')} holds all of the facts, so none are left to learn from."
                )
            log.warning(
                f"Not learned from: {counted(shared.sum(), 'fact')} also in {option('valid')}."
            )
        statistics = (
            GraphStatistics.of(graph, len(test)) if valid else GraphStatistics.of(request.facts)
        )
        test = _affordable(test, request.rng)
        queries, targets = HeldOut.prepare(graph, test), request.targets(graph)
        if len(graph.entities) * graph.schema.slots > _MOST_PRIORS:
            targets = targets[np.isin(graph.relation[targets], np.unique(test.relation))]
        unknown = (len(targets) + len(test)) * missing_share / (1 - missing_share)
        return ValidationSplit(
            graph,
            targets,
            test.claims(request.rng.permutation(len(test))),
            queries.take(request.rng.permutation(len(queries))[: 2 * MOST_HELD]),
            min(_PROBES, 20 + 2 * len(targets)),
            Missing(len(test), unknown, returned=not valid),
            missing_share,
            not queries.hidden.sizes.any(),
            Constraints(graph),
            mirrors,
            statistics,
        )

    def telling(self, claims: Claims) -> np.ndarray:
        """A mask of the held-out facts that test the model, as no mirror gives them away."""
        telling = np.ones(len(claims.relation), dtype=bool)
        if self.mirrors:
            telling[find_mirrors(self.graph, claims, self.mirrors)[0]] = False
        return telling

    @property
    def work(self) -> tuple[int, int]:
        """The queries that it takes to finish a fit: for the held-out facts, and for the probes."""
        per_probe = 1 + CLAIMS_PER_PROBE * self.graph.schema.max_arity
        return _PASSES * len(self.held_out), per_probe * self.probes

    def thinned(self, share: float) -> "ValidationSplit":
        """With this share of that work."""
        held, probing = self.work
        allowed = share * (held + probing)
        for_held = min(held, max(share * held, _QUERIES_FIRST * allowed))
        kept = slice(max(32, round(len(self.held_out) * for_held / held)))
        probes = max(16, round(self.probes * (allowed - for_held) / probing))
        return replace(self, held_out=self.held_out.take(kept), probes=probes)


def _affordable(test: Facts, rng: np.random.Generator) -> Facts:
    """Ranking takes a prior for each entity and slot. A huge graph validates on a few relations."""
    schema, drawn = test.schema, rng.permutation(test.relation)
    relations = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
    priors = np.cumsum(schema.arity[relations]) * float(len(test.entities))
    kept = relations[: max(1, int((priors <= _MOST_PRIORS).sum()))]
    return test.subset(np.isin(test.relation, kept))


def _split(request: FitRequest, mirrors: Mirrors) -> tuple[Facts, Facts]:
    facts, rng = request.facts, request.rng
    targets = request.targets(facts)
    wanted = max(_HELD_SHARE * len(targets), min(_WANTED_HELD, _MOST_HELD_SHARE * len(targets)))
    count = min(MOST_HELD, math.ceil(wanted))
    held, leader = hold_out_with_mirrors(facts, targets, count, mirrors, rng)
    # Every other fact leaves its mirrors behind, so that the model learns to trust them.
    alone = np.isin(leader, np.unique(leader[held])[::2])
    held &= ~alone | (leader == np.arange(len(facts)))
    if held[targets].sum() >= FEWEST_TO_TELL:
        log.info(f"Holding out {counted(held.sum(), 'fact')} for validation.")
        return facts.subset(~held), facts.subset(held & np.isin(facts.relation, request.relations))
    log.warning(
        "Too few facts can be held out to check the model. It will put answers in order, but its "
        "probabilities will be little more than base rates."
    )
    held[:] = False
    held[rng.permutation(targets)[:MOST_HELD]] = True
    return facts, facts.subset(held)
