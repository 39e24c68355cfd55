"""From a part's logits to probabilities: rankers, constraints and calibration. No PyTorch."""

from ._background import Background, SharedRow, log_totals
from ._baseline import BASELINE, CountRanker
from ._blend import MOST_BLENDED, Blend, BlendRanker
from ._cache import Cache, slot_cache
from ._calibration import (
    AnswerProbabilities,
    ClaimCalibration,
    QueryCalibration,
    log_odds,
    safe_log,
    share_odds,
    sigmoid,
)
from ._constrained import UNTRUSTED, ConstrainedRanker, baseline
from ._constraints import Constraints
from ._dense_logits import DenseLogits, threads_for
from ._deriver import FALSE, LOWEST, CalibratedDeriver, Derived, Deriver, Runs, Wanted
from ._directions import QueryFeatures, directions, join_directions
from ._logits import Logits, top_answers
from ._parts import DensePart, Part
from ._ranker import FittedRanker, Ranker, rank_in_batches
from ._scorers import ClaimScorer, QueryScorer, Scorer
from ._sparse_logits import SparseLogits
from ._statistics import GraphStatistics
from ._suspicion import FEWEST_JUDGED, Rivals, find_rivals, given_log_odds
