"""Evidence and rules of a model that was fitted to incomplete facts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from ..datalog import Clause
from ..inference import Constraints, FittedRanker, Scorer, sigmoid
from ..kernels.anchored import Trace
from ..store import ABSENT, Claims, EncodedQueries, Facts, Lists, Schema
from ._chains import Chain, short_proofs, used_chains

MOST_FACTS = 10
_MOST_CHAINS = 5
_LEAST_SHARE = 0.05
"""Of the best chain's part of the logit."""
_ENOUGH = 0.8
"""The share of the whole fall in the score that the chains which are shown have to cause."""
_DECISIVE = 1.0
"""A change in the log-odds."""
_BATCH = 32


@dataclass
class Evidence:
    """Why one claim has its score. Facts are given by id."""

    basis: str  # one of those in docs/explaining.md
    chains: list[Chain] = field(default_factory=list)
    further: list[int] = field(default_factory=list)  # other facts that it takes
    against: list[int] = field(default_factory=list)  # facts without which it would be likelier
    absent: list[tuple[int, list[int]]] = field(default_factory=list)  # what must not hold
    clause: Clause | None = None
    probability_without: float | None = None  # once its facts are taken out of the graph

    @property
    def facts(self) -> list[int]:
        return list(
            dict.fromkeys([*(fact for chain in self.chains for fact in chain), *self.further])
        )


def ranking_evidence(scorer: Scorer, claims: Claims, score: np.ndarray) -> Iterator[Evidence]:
    """For each claim: the constraint that it breaks or, if there is none, its chains."""
    objections = list(_broken_constraints(scorer.constraints, claims))
    allowed = np.flatnonzero([objection is None for objection in objections])
    chains = iter(_chain_evidence(scorer, claims.take(allowed), score[allowed]))
    return (objection or next(chains) for objection in objections)


def _broken_constraints(constraints: Constraints, claims: Claims) -> Iterator[Evidence | None]:
    """For each claim, the constraint that holds its probability down, if one does."""
    facts, ceilings = constraints.facts, constraints.ceilings(claims)
    own = facts.find(claims)
    for i, by_constraint in enumerate(np.stack(ceilings, axis=1)):
        which, position = np.unravel_index(by_constraint.argmin(), by_constraint.shape)
        evidence = Evidence(ceilings._fields[which])
        if evidence.basis == "answers":
            question = claims.take([i]).asking(facts.schema, np.array([position]))
            query, entity = facts.answers(question).pairs()
            given = facts.find(question.take(query).answered(facts.schema, entity))
            evidence.against = given[given != own[i]][:MOST_FACTS].tolist()
        yield evidence if by_constraint.min() < 1 else None


def _chain_evidence(scorer: Scorer, claims: Claims, score: np.ndarray) -> list[Evidence]:
    """Chains are proposed by the network's gradient, and kept if taking them away has an effect."""
    ranker = scorer.ranker
    proposed = list(_propose(ranker, claims))
    trials = [
        [*accumulate(map(list, chains)), *([fact] for fact in against)]
        for chains, against in proposed
    ]
    owner = np.repeat(np.arange(len(trials)), list(map(len, trials)))
    removed = Lists.of([sorted(set(ids)) for per_claim in trials for ids in per_claim])
    scores = scorer.log_odds_without(claims.take(owner), removed)
    result = []
    for i, (sources, (chains, against)) in enumerate(
        zip(_sources(ranker, claims), proposed, strict=True)
    ):
        without, lifted = np.split(scores[owner == i], [len(chains)])
        fall = score[i] - without
        count = int(np.argmax(fall >= _ENOUGH * fall.max())) + 1 if fall.max(initial=0) > 0 else 0
        if not count:
            sources.pop("chain", None)
        decisive = count and fall[count - 1] >= _DECISIVE
        basis = "chain" if decisive else max(sources, key=sources.__getitem__)
        evidence = Evidence(
            basis,
            chains[:count],
            probability_without=float(sigmoid(without)[count - 1]) if count else None,
        )
        evidence.against = [
            f for f, x in zip(against, lifted, strict=True) if x - score[i] >= _DECISIVE
        ]
        evidence.clause = next(_clauses(ranker.facts, claims.take([i]), evidence.chains), None)
        result.append(evidence)
    return result


def lift_rules(ranker: FittedRanker, claims: Claims) -> Counter[Clause]:
    """The clauses of the two best chains of each claim, and how often each came up."""
    found = Counter[Clause]()
    for i, (chains, _) in enumerate(_propose(ranker, claims)):
        found.update(list(_clauses(ranker.facts, claims.take([i]), chains))[:2])
    return found


def _clauses(facts: Facts, claim: Claims, chains: list[Chain]) -> Iterator[Clause]:
    """One for each chain or, for a wide claim, for as many as it takes to join its arguments."""
    arguments, proof = [e for e in claim.arguments[0].tolist() if e != ABSENT], list[int]()
    for chain in chains:
        proof = list(dict.fromkeys([*proof, *chain]))
        if clause := Clause.lifted(facts, int(claim.relation[0]), arguments, proof):
            yield clause
            proof = []


def _propose(ranker: FittedRanker, claims: Claims) -> Iterator[tuple[list[Chain], list[int]]]:
    """For each claim: chains, best first, and facts that seem to speak against it."""
    facts = ranker.facts
    for first in range(0, len(claims.relation), _BATCH):
        batch = claims.take(slice(first, first + _BATCH))
        (claim, queries), ids = batch.queries(facts.schema), facts.find(batch)
        trace = ranker.trace(queries, Lists.at_most_one(ids[claim]))
        for i, row in enumerate(batch.arguments.tolist()):
            if trace is not None:
                yield _from_messages(facts.schema, trace, queries, np.flatnonzero(claim == i))
            elif ranker.reads_facts:
                proofs = short_proofs(facts, [e for e in row if e != ABSENT], 3, int(ids[i]))
                yield _within_limits({c: 1 / len(c) for proof in proofs for c in proof}), []
            else:
                yield [], []


def _from_messages(
    schema: Schema, trace: Trace, queries: EncodedQueries, directions: np.ndarray
) -> tuple[list[Chain], list[int]]:
    """As `_propose`, for the claim whose directions are the queries with these indexes."""
    worth, harm = defaultdict[Chain, float](float), defaultdict[int, float](float)
    for query in directions.tolist():
        span = slice(*trace.query.searchsorted([query, query + 1]))
        messages = Trace(*(column[span] for column in trace))
        anchors, asked = (
            queries.arguments[query].tolist(),
            schema.slot_position[queries.slot[query]],
        )
        answer = anchors.pop(asked)
        for chain, value in used_chains(messages, anchors, answer):
            worth[chain if asked else chain[::-1]] += value
        for at in np.flatnonzero((messages.target == answer) & (messages.effect < -0.1)).tolist():
            harm[int(messages.fact[at])] += float(messages.effect[at])
    chains = _within_limits(worth)
    used = {fact for chain in chains for fact in chain}
    return chains, [fact for fact in sorted(harm, key=harm.__getitem__) if fact not in used][:2]


def _within_limits(worth: dict[Chain, float]) -> list[Chain]:
    chains, used = list[Chain](), set[int]()
    for chain in sorted(worth, key=lambda each: -worth[each]):
        strong = not chains or worth[chain] >= _LEAST_SHARE * worth[chains[0]]
        if (
            strong
            and len(chains) < _MOST_CHAINS
            and len(used) < len(used | set(chain)) <= MOST_FACTS
        ):
            chains.append(chain)
            used.update(chain)
    return chains


def _sources(ranker: FittedRanker, claims: Claims) -> list[dict[str, float]]:
    """For each claim and basis: how far it lifts the arguments above the usual entity's logit."""
    claim, queries = claims.queries(ranker.facts.schema)
    hidden = Lists.at_most_one(ranker.facts.find(claims)[claim])
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(claims.relation)))
    order = np.argsort(queries.slot, kind="stable")
    for batch in (order[first : first + _BATCH] for first in range(0, len(order), _BATCH)):
        for basis, lift in ranker.contributions(queries.take(batch), hidden.take(batch)).items():
            np.add.at(sums[basis], claim[batch], lift)
    count = len(claims.relation)
    return [{basis: float(total[i]) for basis, total in sums.items()} for i in range(count)]
