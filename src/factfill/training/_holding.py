"""The facts that a fit learns from, and those that it holds out to choose and calibrate on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..evaluation import HeldOut
from ..facts import ABSENT, Claims, Facts, hold_out
from ..progress import counted, log
from ._calibration import Missing
from ._request import Request

_HELD_SHARE = 0.1
MOST_HELD = 2000
_FEWEST_HELD = 10
_PROBES = 1500
_MOST_PRIORS = 1 << 25


@dataclass(frozen=True)
class Holding:
    graph: Facts
    targets: np.ndarray  # the ids of its facts of the relations that are calibrated on
    true: Claims  # the held-out facts whose entities the graph has, shuffled
    queries: HeldOut  # a sample of their queries
    probes: int  # the number of other queries to calibrate on
    missing: Missing
    apart: bool  # whether the held-out facts are outside the graph

    @staticmethod
    def of(request: Request, valid: Facts | None, missing_share: float) -> "Holding":
        """`valid` has the request's schema. Without it, some of the facts are held out."""
        graph, test = (request.facts, valid.within(request.facts)) if valid else _split(request)
        if not len(test):
            raise InputError("--valid has no fact whose entities are all among the facts.")
        if valid and (shared := test.find(graph.claims()) != ABSENT).any():
            graph = graph.subset(~shared)
            if not len(request.targets(graph)):
                raise InputError("--valid holds all of the facts, so none are left to learn from.")
            log.warning(f"Not learned from: {counted(shared.sum(), 'fact')} also in --valid.")
        test = _affordable(test, request.rng)
        queries, targets = HeldOut.prepare(graph, test), request.targets(graph)
        if len(graph.entities) * graph.schema.slots > _MOST_PRIORS:
            targets = targets[np.isin(graph.relation[targets], np.unique(test.relation))]
        unknown = (len(targets) + len(test)) * missing_share / (1 - missing_share)
        return Holding(
            graph,
            targets,
            test.claims(request.rng.permutation(len(test))),
            queries.take(request.rng.permutation(len(queries))[: 2 * MOST_HELD]),
            min(_PROBES, 20 + 2 * len(targets)),
            Missing(len(test), unknown, returned=not valid),
            apart=not queries.hidden.sizes.any(),
        )

    def thinned(self, share: float) -> "Holding":
        """With this share of the queries to validate and calibrate on."""
        kept = slice(max(32, int(share * len(self.queries))))
        return replace(
            self, queries=self.queries.take(kept), probes=max(16, int(share * self.probes))
        )


def _affordable(test: Facts, rng: np.random.Generator) -> Facts:
    """Ranking takes a prior for each entity and slot. A huge graph validates on a few relations."""
    schema, drawn = test.schema, rng.permutation(test.relation)
    relations = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
    priors = np.cumsum(schema.arity[relations]) * float(len(test.entities))
    kept = relations[: max(1, int((priors <= _MOST_PRIORS).sum()))]
    return test.subset(np.isin(test.relation, kept))


def _split(request: Request) -> tuple[Facts, Facts]:
    facts, rng = request.facts, request.rng
    targets = request.targets(facts)
    held = hold_out(facts, targets, min(MOST_HELD, math.ceil(_HELD_SHARE * len(targets))), rng)
    if held.sum() >= _FEWEST_HELD:
        log.info(f"Holding out {counted(held.sum(), 'fact')} for validation.")
        return facts.subset(~held), facts.subset(held)
    log.warning(
        "Too few facts can be held out, so validation reuses the training facts. "
        "Its figure and the probabilities will be optimistic."
    )
    held[rng.permutation(targets)[:MOST_HELD]] = True
    return facts, facts.subset(held)
