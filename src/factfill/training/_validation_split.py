"""The facts that a fit learns from, and those that it holds out to choose and calibrate on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..evaluation import MIN_CASES, HeldOut, rank_and_log_softmax
from ..inference import Constraints, GraphStatistics, baseline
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
from ._request import FitRequest

_HELD_SHARE = 0.1  # as in the usual benchmarks; more would leave less to learn from
_MOST_HELD = 2000  # bounds the time of a validation, and gives the MRR to about 0.01
_WANTED_HELD, _MOST_HELD_SHARE = 30, 0.25  # a small graph gives more, or it could not be checked
_MOST_RANDOM_QUERIES = 1500  # bounds the time of calibrating, which fits only a few slopes
_CLAIMS_PER_RANDOM_QUERY = 2  # about as many as calibration draws from its answers
_PASSES = 4  # over the held-out queries, to blend, check and calibrate
_HELD_OUT_PRIORITY = 0.6  # their least share of scarce time, as the blend and verdict need them
_MOST_BACKGROUNDS = 1 << 25  # logits, one for each entity and slot: 128 MB


@dataclass(frozen=True)
class ValidationSplit:
    graph: Facts
    targets: np.ndarray  # the ids of its facts of the relations that are calibrated on
    held_claims: Claims  # the held-out facts whose entities the graph has, shuffled
    held_out: HeldOut  # a sample of their queries
    random_queries: int  # how many further queries calibration draws its false claims from
    missing_share: float  # of all true facts, those that are neither in the graph nor held out
    from_facts: bool  # whether they were taken from the request's facts, and not from `valid`
    disjoint: bool  # false if too few could be held out, so that they are still in the graph
    constraints: Constraints  # of the graph
    mirrors: Mirrors  # the relations that are always listed both ways
    statistics: GraphStatistics  # of the facts that were given to learn from

    @staticmethod
    def of(request: FitRequest, valid: Facts | None, missing_share: float) -> "ValidationSplit":
        """`valid` has the request's schema. Without it, some of the facts are held out."""
        mirrors = [] if valid else constant_mirrors(request.facts)
        if valid:
            graph, test = request.facts, valid.within(request.facts)
        else:
            graph, test = _split(request, mirrors)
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
        given, also_known = (graph, len(test)) if valid else (request.facts, 0)
        statistics = GraphStatistics.of(given, also_known)
        test = _affordable(test, request.rng)
        queries, targets = HeldOut.prepare(graph, test), request.targets(graph)
        if len(graph.entities) * graph.schema.slots > _MOST_BACKGROUNDS:
            targets = targets[np.isin(graph.relation[targets], np.unique(test.relation))]
        return ValidationSplit(
            graph,
            targets,
            test.claims(request.rng.permutation(len(test))),
            queries.take(request.rng.permutation(len(queries))[: 2 * _MOST_HELD]),
            min(_MOST_RANDOM_QUERIES, 20 + 2 * len(targets)),  # a small graph has few to ask
            missing_share,
            not valid,
            not queries.hidden.sizes.any(),
            Constraints(graph),
            mirrors,
            statistics,
        )

    @property
    def unknown_count(self) -> float:
        """How many true facts are taken to be neither in the graph nor held out."""
        known = len(self.targets) + len(self.held_claims.relation)
        return known * self.missing_share / (1 - self.missing_share)

    @property
    def known_share(self) -> float:
        """Of the true facts that the graph lacks, the share that is known, being held out."""
        held = len(self.held_claims.relation)
        return held / (held + self.unknown_count)

    @cached_property
    def baseline_results(self) -> np.ndarray:
        """The baseline's `rank_and_log_softmax` for the held-out queries."""
        results = np.empty((2, len(self.held_out)))
        for batch, logits, answers in self.held_out.logits(baseline(self.constraints)):
            results[:, batch] = rank_and_log_softmax(logits, answers)
        return results

    def unmirrored(self, claims: Claims) -> np.ndarray:
        """A mask of the claims that no mirrored fact in the graph gives away."""
        mask = np.ones(len(claims.relation), dtype=bool)
        if self.mirrors:
            mask[find_mirrors(self.graph, claims, self.mirrors)[0]] = False
        return mask

    @property
    def work(self) -> tuple[int, int]:
        """How many queries the last stage of a fit ranks: for held-out facts, and at random."""
        per_query = 1 + _CLAIMS_PER_RANDOM_QUERY * self.graph.schema.max_arity
        return _PASSES * len(self.held_out), per_query * self.random_queries

    def thinned(self, share: float) -> "ValidationSplit":
        """With this share of that work, but always a few dozen queries to regress on."""
        held, random = self.work
        allowed = share * (held + random)
        for_held = min(held, max(share * held, _HELD_OUT_PRIORITY * allowed))
        kept = slice(max(32, round(len(self.held_out) * for_held / held)))
        count = max(16, round(self.random_queries * (allowed - for_held) / random))
        return replace(self, held_out=self.held_out.take(kept), random_queries=count)


def _affordable(test: Facts, rng: np.random.Generator) -> Facts:
    """The facts of as many random relations as there is memory for background logits."""
    schema, drawn = test.schema, rng.permutation(test.relation)
    relations = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
    backgrounds = np.cumsum(schema.arity[relations]) * float(len(test.entities))
    kept = relations[: max(1, int((backgrounds <= _MOST_BACKGROUNDS).sum()))]
    return test.subset(np.isin(test.relation, kept))


def _split(request: FitRequest, mirrors: Mirrors) -> tuple[Facts, Facts]:
    facts, rng = request.facts, request.rng
    targets = request.targets(facts)
    wanted = max(_HELD_SHARE * len(targets), min(_WANTED_HELD, _MOST_HELD_SHARE * len(targets)))
    count = min(_MOST_HELD, math.ceil(wanted))
    held, leader = hold_out_with_mirrors(facts, targets, count, mirrors, rng)
    # Half of the held-out facts leave their mirrors behind, so that calibration sees both cases.
    alone = np.isin(leader, np.unique(leader[held])[::2])
    held &= ~alone | (leader == np.arange(len(facts)))
    if held[targets].sum() >= MIN_CASES:
        log.info(f"Holding out {counted(held.sum(), 'fact')} for validation.")
        return facts.subset(~held), facts.subset(held & np.isin(facts.relation, request.relations))
    log.warning(
        "Too few facts can be held out to check the model. It will put answers in order, but its "
        "probabilities will be little more than base rates."
    )
    held[:] = False
    held[rng.permutation(targets)[:_MOST_HELD]] = True
    return facts, facts.subset(held)
