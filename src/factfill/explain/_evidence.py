"""The evidence for the claims of a model that was fitted to incomplete facts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, compress, islice

import numpy as np

from ..datalog import Clause
from ..inference import Constraints, FittedRanker, Scorer, sigmoid
from ..kernels.anchored import Trace
from ..store import ABSENT, Claims, EncodedQueries, Facts, Lists, Schema
from ._chains import Chain, short_proofs, used_chains

_MOST_FACTS, _MOST_CHAINS, _MOST_AGAINST = 10, 5, 2  # more would not be read, or fit a picture
_LIFTED_CHAINS = 2  # per claim; the best alone may always be a mirror fact, and hide other rules
_LEAST_SHARE = 0.05  # of the best chain's part of the logit; a weaker chain is only clutter
_ENOUGH = 0.8  # of the largest fall in the score; at 1, chains that add next to nothing are shown
_DECISIVE = 1.0  # a change in log-odds that a reader would notice, as from 50% to 27%
_HARMFUL = -0.1  # a message that lowers the logit by less is not worth scoring the claim again
_LONGEST_GUESS = 3  # facts in a chain, if the model has no trace; longer ones join almost any pair
_UNLIKELY = 0.1  # a claim of a lower probability is searched for what speaks against it
_ABOVE_CHANCE = 1.0  # nats above its base rate, from which an argument is favoured
_BATCH = 32  # claims or queries at a time, which bounds the memory of their messages and logits


@dataclass
class Evidence:
    """Why one claim has its score. Facts are given by id."""

    basis: str  # one of those in docs/explaining.md
    chains: list[Chain] = field(default_factory=list)
    further: list[int] = field(default_factory=list)  # facts that the clause needs besides
    against: list[int] = field(default_factory=list)  # facts without which it would be likelier
    absent: list[tuple[int, list[int]]] = field(default_factory=list)  # what must not hold
    clauses: list[Clause] = field(default_factory=list)  # several only in a recursive proof
    probability_without: float | None = None  # once its facts are taken out of the graph
    rival: tuple[int, list[int]] | None = None  # a likelier claim, for which `against` speaks

    @property
    def facts(self) -> list[int]:
        in_chains = [fact for chain in self.chains for fact in chain]
        return list(dict.fromkeys(in_chains + self.further))


def ranking_evidence(scorer: Scorer, claims: Claims, score: np.ndarray) -> Iterator[Evidence]:
    """For each claim: what speaks against it if it is unlikely, and otherwise its chains."""
    objections = list(_broken_constraints(scorer.constraints, claims))
    unlikely = np.flatnonzero((sigmoid(score) < _UNLIKELY) & [x is None for x in objections])
    for i, objection in zip(unlikely, _objections(scorer, claims.take(unlikely)), strict=False):
        objections[i] = objection
    allowed = np.flatnonzero([objection is None for objection in objections])
    chains = _chain_evidence(scorer, claims.take(allowed), score[allowed])
    return iter([objection or next(chains) for objection in objections])


def _objections(scorer: Scorer, claims: Claims) -> Iterator[Evidence | None]:
    """For each claim: a far likelier one, or that nothing favours it; or else None."""
    if (rivals := scorer.rivals(claims)) is None:
        return
    proposed = _propose(scorer.ranker, rivals.claims.take(rivals.clear))
    for i, (relation, arguments) in enumerate(zip(*rivals.claims, strict=True)):
        if rivals.clear[i]:
            own = scorer.facts.find(claims.take([i]))[0]
            chains = [chain for chain in next(proposed)[0] if own not in chain]
            against = list(chains[0]) if chains else []
            yield Evidence("rival", against=against, rival=(int(relation), arguments.tolist()))
        else:
            yield Evidence("chance") if rivals.lift[i] < _ABOVE_CHANCE else None


def _broken_constraints(constraints: Constraints, claims: Claims) -> Iterator[Evidence | None]:
    """For each claim, the constraint that caps its probability the lowest, if it breaks any."""
    facts, ceilings = constraints.facts, constraints.ceilings(claims)
    claim_ids = facts.find(claims)
    for i, by_constraint in enumerate(np.stack(ceilings, axis=1)):
        which, position = np.unravel_index(by_constraint.argmin(), by_constraint.shape)
        evidence = Evidence(ceilings._fields[which])
        if evidence.basis == "answers":
            question = claims.take([i]).asking(facts.schema, np.array([position]))
            query, entity = facts.answers(question).pairs()
            given = facts.find(question.take(query).answered(facts.schema, entity))
            evidence.against = given[given != claim_ids[i]][:_MOST_FACTS].tolist()
        yield evidence if by_constraint.min() < 1 else None


def _chain_evidence(scorer: Scorer, claims: Claims, score: np.ndarray) -> Iterator[Evidence]:
    """Chains are proposed by the network's gradient, and kept if taking them away has an effect."""
    ranker = scorer.ranker
    proposed = list(_propose(ranker, claims))
    trials = [  # to remove: the best chain, the best two and so on; then each opposing fact
        [*accumulate(map(list, chains)), *([fact] for fact in against)]
        for chains, against in proposed
    ]
    owner = np.repeat(np.arange(len(trials)), list(map(len, trials)))
    removed = Lists.of([sorted(set(ids)) for per_claim in trials for ids in per_claim])
    scores = scorer.log_odds_without(claims.take(owner), removed)
    for i, added in enumerate(_contributions(ranker, claims)):
        chains, against = proposed[i]
        without, unopposed = np.split(scores[owner == i], [len(chains)])
        fall = score[i] - without
        count = int(np.argmax(fall >= _ENOUGH * fall.max())) + 1 if fall.max(initial=0) > 0 else 0
        if not count:
            added.pop("chain", None)
        decisive = count and fall[count - 1] >= _DECISIVE
        yield Evidence(
            "chain" if decisive else max(added, key=added.__getitem__),
            chains[:count],
            against=list(compress(against, unopposed - score[i] >= _DECISIVE)),
            clauses=list(islice(_clauses(ranker.facts, claims.take([i]), chains[:count]), 1)),
            probability_without=float(sigmoid(without)[count - 1]) if count else None,
        )


def lift_rules(ranker: FittedRanker, claims: Claims) -> Counter[Clause]:
    """The clauses of the best chains of each claim, and how often each came up."""
    found = Counter[Clause]()
    for i, (chains, _) in enumerate(_propose(ranker, claims)):
        found.update(list(_clauses(ranker.facts, claims.take([i]), chains))[:_LIFTED_CHAINS])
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
                arguments = [entity for entity in row if entity != ABSENT]
                proofs = short_proofs(facts, arguments, _LONGEST_GUESS, int(ids[i]))
                yield _best_chains({c: 1 / len(c) for proof in proofs for c in proof}), []
            else:
                yield [], []


def _from_messages(
    schema: Schema, trace: Trace, queries: EncodedQueries, directions: np.ndarray
) -> tuple[list[Chain], list[int]]:
    """As `_propose`, for one claim. `directions` indexes its queries, one for each argument."""
    strength, harm = defaultdict[Chain, float](float), defaultdict[int, float](float)
    for query in directions.tolist():
        span = slice(*trace.query.searchsorted([query, query + 1]))
        messages = Trace(*(column[span] for column in trace))
        anchors = queries.arguments[query].tolist()
        asked = schema.slot_position[queries.slot[query]]
        answer = anchors.pop(asked)
        for chain, value in used_chains(messages, anchors, answer):
            strength[chain if asked else chain[::-1]] += value
        for at in np.flatnonzero((messages.target == answer) & (messages.effect < _HARMFUL)):
            harm[int(messages.fact[at])] += float(messages.effect[at])
    chains = _best_chains(strength)
    unused = [fact for fact in harm if not any(fact in chain for chain in chains)]
    return chains, sorted(unused, key=harm.__getitem__)[:_MOST_AGAINST]


def _best_chains(strength: dict[Chain, float]) -> list[Chain]:
    """The strongest chains that each add a fact, as far as an explanation has room for them."""
    chains, used = list[Chain](), set[int]()
    for chain in sorted(strength, key=strength.__getitem__, reverse=True):
        strong = not chains or strength[chain] >= _LEAST_SHARE * strength[chains[0]]
        if strong and len(used) < len(used | set(chain)) <= _MOST_FACTS:
            chains.append(chain)
            used.update(chain)
    return chains[:_MOST_CHAINS]


def _contributions(ranker: FittedRanker, claims: Claims) -> list[dict[str, float]]:
    """For each claim: what each basis adds to its arguments' logits, beyond a typical entity's."""
    claim, queries = claims.queries(ranker.facts.schema)
    hidden = Lists.at_most_one(ranker.facts.find(claims)[claim])
    count, order = len(claims.relation), np.argsort(queries.slot, kind="stable")
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(count))
    for batch in (order[first : first + _BATCH] for first in range(0, len(order), _BATCH)):
        for basis, lift in ranker.contributions(queries.take(batch), hidden.take(batch)).items():
            np.add.at(sums[basis], claim[batch], lift)
    return [{basis: float(total[i]) for basis, total in sums.items()} for i in range(count)]
