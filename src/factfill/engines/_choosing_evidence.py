"""Which attributes help to find missing facts, as the pre-trained network shows on a few."""

from collections.abc import Collection
from itertools import chain
from typing import Any

import numpy as np

from ..attributes import Pairs, evidence_of, with_evidence
from ..evaluation import HeldOut
from ..inference import ConstrainedRanker, Constraints
from ..progress import log, silence
from ..store import ALIKE, Facts, attributes_of, evidence_relation
from ._self_check import hold_out_by_structure

_FACTS = 600  # held out; they show a gain in MRR of about 0.01
_FEWEST_FACTS = 20  # with fewer, nothing can be shown, and the user's attributes are trusted
# Links between alike texts use up a query's budget, so they must bring this share of the gain.
_ALIKE_SHARE = 0.4
_MOST_TRIED = 12  # attributes that are left out one by one; each takes a new index of the graph


def linking_attributes(facts: Facts) -> list[str]:
    """Those that give a network links between entities. Numbers and dates do not."""
    return [name for name, attribute in facts.attributes.items() if not attribute.is_ordered]


def with_helpful_evidence(facts: Facts, network: Any, targets: Collection[str]) -> Facts:
    """The graph to reason over. `network` is the pre-trained `Part`."""
    evidence = {name: evidence_of(facts, name) for name in linking_attributes(facts)}
    if not evidence:
        return facts
    described = np.zeros(len(facts.entities), bool)
    for pairs in chain.from_iterable(evidence.values()):
        described[pairs.head] = True
    held = hold_out_by_structure(facts, targets, _FACTS, facts.degree + described)
    kept = list(chain.from_iterable(evidence.values()))
    if held.sum() < _FEWEST_FACTS:
        log.info("There are too few facts to tell which attributes help, so all are used.")
    else:
        with silence():
            kept, gain = _select(facts.subset(~held), facts.subset(held), network, evidence)
        _report(list(evidence), sorted(attributes_of(pairs.relation for pairs in kept)), gain)
    return with_evidence(facts, kept)


def _select(
    given: Facts, held: Facts, network: Any, evidence: dict[str, list[Pairs]]
) -> tuple[list[Pairs], tuple[float, float]]:
    """Backward elimination. Returns what is left, and the MRR without and with it.

    Of a text that stays, the links between alike texts may still go.
    """

    def reciprocal_ranks(some: list[Pairs]) -> np.ndarray:
        graph = with_evidence(given, some)
        ranker = ConstrainedRanker(network.bind(graph), Constraints(graph))
        return 1 / HeldOut.prepare(graph, held).ranks(ranker)

    def helps(gains: np.ndarray) -> bool:
        return bool(gains.mean() > gains.std() / len(held) ** 0.5)  # a fact's queries go together

    names = sorted(evidence, key=lambda name: sum(len(pairs.head) for pairs in evidence[name]))
    trials = [({pairs.relation for pairs in evidence[name]}, 0.0) for name in names[:_MOST_TRIED]]
    trials += [({evidence_relation(name, ALIKE)}, _ALIKE_SHARE) for name in names[:_MOST_TRIED]]
    kept = list(chain.from_iterable(evidence.values()))
    alone, best = reciprocal_ranks([]), reciprocal_ranks(kept)
    for relations, share in trials:
        rest = [pairs for pairs in kept if pairs.relation not in relations]
        if 0 < len(rest) < len(kept):
            without = reciprocal_ranks(rest)
            if not helps(best - without) or np.mean(best - without) < share * np.mean(best - alone):
                kept, best = rest, without
    return kept if helps(best - alone) else [], (alone.mean(), best.mean())


def _report(tried: list[str], kept: list[str], gain: tuple[float, float]) -> None:
    if kept:
        log.info(
            f"Attributes that help: {', '.join(map(repr, kept))}. With no training, they raise "
            f"the MRR on held-out facts from {gain[0]:.3f} to {gain[1]:.3f}."
        )
    if unused := [repr(name) for name in tried if name not in kept]:
        log.info(f"Attributes that do not help, and are not used as evidence: {', '.join(unused)}.")
