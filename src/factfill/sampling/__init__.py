"""What training sees of a graph: subgraphs, hidden facts and negatives."""

from ._negatives import Negatives, corrupt
from ._queries import Dropout, make_batch
from ._samplers import Sampler, sample_entities, sample_paths
from ._subgraphs import Subgraphs
from ._sufficiency import Calibration, calibrated_labels, count_walks, information_sufficiency

__all__ = [
    "Calibration",
    "Dropout",
    "Negatives",
    "Sampler",
    "Subgraphs",
    "calibrated_labels",
    "corrupt",
    "count_walks",
    "information_sufficiency",
    "make_batch",
    "sample_entities",
    "sample_paths",
]
