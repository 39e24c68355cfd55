"""What users call: `fit`, `load`, and the verbs of a `Model`."""

from ._cross_validation import cross_validate
from ._evaluation import Evaluation
from ._file import load
from ._fit import fit
from ._model import Model
from ._queries import Queries

__all__ = ["Evaluation", "Model", "Queries", "cross_validate", "fit", "load"]
