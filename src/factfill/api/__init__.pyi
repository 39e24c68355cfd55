from ._cells import check as check, fill as fill
from ._cross_validation import cross_validate as cross_validate
from ._fit import fit as fit
from ._model import Model as Model, load as load, pretrained as pretrained
from ._queries import Queries as Queries
from ._reasoner import Reasoner as Reasoner
from ._runtime import runtime as runtime
