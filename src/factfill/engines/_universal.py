"""A predictor for any relations. It checks and calibrates itself on each graph that it meets."""

from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

from ..attributes import evidence_of, with_evidence
from ..evaluation import Assessment, assessment_fields
from ..inference import Constraints, QueryScorer, log_odds
from ..options import command
from ..progress import counted, log, silence
from ..store import Facts
from ._choosing_evidence import linking_attributes, with_helpful_evidence
from ._predictors import RankingPredictor
from ._ranking import RankingEngine
from ._self_check import SelfCheck, hold_out_by_structure

_FACTS_PER_ENTITY = 10  # from so many, there is enough to learn a vector for each entity
_GOOD_MRR = 0.7  # the check tends to be too low, so above this there is little left to gain


@dataclass(frozen=True)
class UniversalPredictor(RankingPredictor):
    """Its network has no relations of its own, and its calibration is an average over graphs."""

    chooses_evidence: bool = True  # whether it leaves out the attributes that do not help

    def graph_for(self, facts: Facts) -> Facts:
        if self.chooses_evidence:
            return with_helpful_evidence(facts, self.network, set(facts.schema.names))
        evidence = (evidence_of(facts, name) for name in linking_attributes(facts))
        return with_evidence(facts, chain.from_iterable(evidence))

    def assuming(self, missing_share: float) -> "UniversalPredictor":
        """For graphs that lack this share of all true facts."""
        shift = log_odds(missing_share) - log_odds(self.missing_share)
        calibration = self.network_calibration.shifted(shift)
        return replace(self, missing_share=missing_share, network_calibration=calibration)

    def bind(self, facts: Facts, device: str) -> RankingEngine:
        network: Any = self.network
        calibration, assessment = self.network_calibration, None
        missing = self.missing_share / (1 - self.missing_share)
        targets = tuple(compress(facts.schema.names, facts.sizes * ~facts.schema.is_evidence))
        if (held := hold_out_by_structure(facts, set(targets))).any():
            with silence():
                ranker = network.bind(facts.subset(~held), device)
                calibration = SelfCheck(ranker, facts, held, calibration, missing)
            assessment = calibration.assessment
        ranker = network.bind(facts, device)
        scorer = QueryScorer(ranker, calibration, calibration, Constraints(facts), missing)
        engine = RankingEngine(scorer, targets)
        engine.summary = assessment_fields(assessment) | {"curve": []}
        _report(facts, assessment)
        return engine


def _report(facts: Facts, assessment: Assessment | None) -> None:
    verdict = assessment.verdict if assessment else "too little to tell"
    if assessment:
        held = counted(assessment.cases, "held-out fact")
        log.info(f"With no training, the MRR on {held} is {assessment.figure}.")
    if verdict == "not learned":
        log.warning("On these facts the pre-trained model is not clearly better than the baseline.")
    elif verdict != "learned":
        log.warning("There are too few facts to check the pre-trained model on.")
    room = assessment and assessment.figure.value < _GOOD_MRR
    if (
        room
        and facts.sizes[~facts.schema.is_evidence].sum() >= _FACTS_PER_ENTITY * facts.real_entities
    ):
        log.info(
            f"With so many facts for each entity, {command('fit')} is likely to do much better."
        )
