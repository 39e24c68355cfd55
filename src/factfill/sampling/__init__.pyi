from ._negatives import Negatives as Negatives, corrupt as corrupt
from ._queries import Dropout as Dropout, make_batch as make_batch
from ._samplers import sample_entities as sample_entities, sample_paths as sample_paths
from ._subgraphs import Subgraphs as Subgraphs
from ._sufficiency import (
    calibrated_labels as calibrated_labels,
    count_walks as count_walks,
    information_sufficiency as information_sufficiency,
)
from .choices import Calibration as Calibration, Sampler as Sampler
