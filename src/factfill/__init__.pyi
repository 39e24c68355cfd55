from .api import (
    Model as Model,
    Reasoner as Reasoner,
    check as check,
    cross_validate as cross_validate,
    fill as fill,
    fit as fit,
    load as load,
    pretrained as pretrained,
)
from .errors import InputError as InputError
from .io import ReadOptions as ReadOptions, read as read
from .preparing import inspect as inspect, split as split
from .store import Facts as Facts
