"""The best answers to held-out queries, which calibrations are fitted to."""

from typing import NamedTuple

import numpy as np

from ..inference import Logits, QueryFeatures, Ranker, rank_in_batches, top_answers
from ..store import run_starts
from ._ranking import HeldOut

SHORTLIST = 24  # best answers of each query; the rest are too unlikely to matter one by one


class RankedQueries(NamedTuple):
    """A ranker's results for held-out queries. The last three fields list their best answers."""

    rank: np.ndarray  # the filtered rank of each query's right answer
    log_softmax: np.ndarray  # of that answer, also filtered
    query: np.ndarray
    entity: np.ndarray
    inputs: np.ndarray  # of the calibration

    @property
    def place(self) -> np.ndarray:
        """Of each answer among those of its query, from 1."""
        index = np.arange(len(self.query))
        return index - np.maximum.accumulate(index * run_starts(self.query)) + 1

    @staticmethod
    def of(ranker: Ranker, held_out: HeldOut) -> "RankedQueries":
        answers, parts = held_out.queries.answers(ranker.facts.schema), []
        results = np.empty((2, len(held_out)))
        for batch, logits in rank_in_batches(ranker, held_out.queries, hidden=held_out.hidden):
            asked, right = held_out.take(batch), answers[batch]
            results[:, batch] = rank_and_log_softmax(logits.without(asked.known, right), right)
            query, entity, logit = top_answers(logits, SHORTLIST)
            features = QueryFeatures.of(ranker, asked.queries, logits, asked.hidden.sizes)
            parts.append((batch[query], entity, features.inputs(query, logit)))
        return RankedQueries(*results, *map(np.concatenate, zip(*parts, strict=True)))


def rank_and_log_softmax(logits: Logits, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return logits.ranks(answers), logits.of(answers) - np.nan_to_num(logits.log_normaliser())
