"""Evidence and rules of a model that was fitted to incomplete facts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from ..datalog import Clause
from ..kernels.anchored import Trace
from ..models import AnchoredNetwork, BlendRanker, Constraints, NetworkRanker, Ranker
from ..sampling import make_batch
from ..store import ABSENT, Claims, Facts, Lists
from ._chains import Chain, short_proofs, used_chains

Rescore = Callable[[Claims, list[list[int]]], np.ndarray]
"""The score of each claim in the graph without the facts that have these ids."""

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
    score_without: float | None = None

    @property
    def facts(self) -> list[int]:
        return list(
            dict.fromkeys([*(fact for chain in self.chains for fact in chain), *self.further])
        )


def broken_constraints(constraints: Constraints, claims: Claims) -> Iterator[Evidence | None]:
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


def chain_evidence(
    ranker: Ranker, claims: Claims, score: np.ndarray, rescore: Rescore
) -> list[Evidence]:
    """Chains are proposed by the network's gradient, and kept if taking them away has an effect."""
    proposed = list(_propose(ranker, claims))
    trials = [
        [*accumulate(map(list, chains)), *([fact] for fact in against)]
        for chains, against in proposed
    ]
    owner = np.repeat(np.arange(len(trials)), list(map(len, trials)))
    scores = rescore(claims.take(owner), [sorted(set(ids)) for each in trials for ids in each])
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
            basis, chains[:count], score_without=float(without[count - 1]) if count else None
        )
        evidence.against = [
            f for f, x in zip(against, lifted, strict=True) if x - score[i] >= _DECISIVE
        ]
        evidence.clause = next(_clauses(ranker.facts, claims.take([i]), evidence.chains), None)
        result.append(evidence)
    return result


def lift_rules(ranker: Ranker, claims: Claims) -> Counter[Clause]:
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


def _network_of(ranker: Ranker) -> NetworkRanker | None:
    inner = ranker.network if isinstance(ranker, BlendRanker) else ranker
    return inner if isinstance(inner, NetworkRanker) else None


def _propose(ranker: Ranker, claims: Claims) -> Iterator[tuple[list[Chain], list[int]]]:
    """For each claim: chains, best first, and facts that seem to speak against it."""
    facts, inner = ranker.facts, _network_of(ranker)
    own = facts.find(claims)
    if isinstance(ranker, BlendRanker) and ranker.blend.parts[0].kind == "rescal":
        yield from [([], [])] * len(own)  # it never looks at the graph
        return
    if inner is None or not isinstance(inner.network, AnchoredNetwork):
        for row, hidden in zip(claims.arguments.tolist(), own.tolist(), strict=True):
            proofs = short_proofs(facts, [e for e in row if e != ABSENT], 3, hidden)
            yield _within_limits({chain: 1 / len(chain) for proof in proofs for chain in proof}), []
        return
    for first in range(0, len(own), _BATCH):
        span = slice(first, first + _BATCH)
        claim, queries = claims.take(span).queries(facts.schema)
        batch = make_batch(facts.schema, queries, hidden=Lists.at_most_one(own[span][claim]))
        trace = inner.network.trace(facts.graph, batch)
        for i in range(len(own[span])):
            worth, harm = defaultdict[Chain, float](float), defaultdict[int, float](float)
            for query in np.flatnonzero(claim == i).tolist():
                own_messages = slice(*trace.query.searchsorted([query, query + 1]))
                part = Trace(*(column[own_messages] for column in trace))
                answer, anchors = int(batch.answer[query]), set(batch.anchors[query].tolist())
                backwards = facts.schema.slot_position[queries.slot[query]] == 0
                for chain, value in used_chains(part, anchors, answer):
                    worth[chain[::-1] if backwards else chain] += value
                for at in np.flatnonzero((part.target == answer) & (part.effect < -0.1)).tolist():
                    harm[int(part.fact[at])] += float(part.effect[at])
            chains = _within_limits(worth)
            used = {fact for chain in chains for fact in chain}
            yield (
                chains,
                [fact for fact in sorted(harm, key=harm.__getitem__) if fact not in used][:2],
            )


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


def _sources(ranker: Ranker, claims: Claims) -> list[dict[str, float]]:
    """How far each source lifts a claim's arguments above the usual entity, in logits."""
    facts, inner = ranker.facts, _network_of(ranker)
    claim, queries = claims.queries(facts.schema)
    hidden, answers = Lists.at_most_one(facts.find(claims)[claim]), queries.answers(facts.schema)
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(claims.relation)))
    if not inner and not isinstance(ranker, BlendRanker):
        return [{"chain": 1.0, "types": 0.0} for _ in claims.relation]
    order = np.argsort(queries.slot, kind="stable")
    for batch in np.split(order, range(_BATCH, len(order), _BATCH)) if len(order) else ():
        asked, own, lifts = queries.take(batch), answers[batch], {}
        if inner:
            logits = inner.logits(asked, hidden.take(batch))
            prior = np.array(
                [logits.backgrounds[w].logit[e] for w, e in zip(logits.which, own, strict=True)]
            )
            lifts = {"types": prior - logits.usual, "chain": logits.of(own) - prior}
        if isinstance(ranker, BlendRanker):
            lifts |= ranker.lifts(asked, own)
        for name, lift in lifts.items():
            np.add.at(
                sums["factors" if name in ("additive", "rescal") else name], claim[batch], lift
            )
    return [
        {name: float(total[i]) for name, total in sums.items()} for i in range(len(claims.relation))
    ]
