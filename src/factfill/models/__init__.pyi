from ._choosing import choose_learner as choose_learner, continued_network as continued_network
from ._cross_validation import CELL_MODELS as CELL_MODELS, cell_folds as cell_folds
from ._file import (
    is_model_file as is_model_file,
    read_model as read_model,
    write_model as write_model,
)
from ._kind import Learner as Learner, ModelKind as ModelKind
from ._registry import (
    check_device as check_device,
    model_kinds as model_kinds,
    register_model as register_model,
)
from .anchored.network import AnchoredNetwork as AnchoredNetwork, AnchoredRules as AnchoredRules
from .anchored.settings import AnchoredShape as AnchoredShape
from .factors.network import Factors as Factors
from .pretrained.network import CountedNetwork as CountedNetwork
from .spaloc._machines import NLM as NLM, SpaLoc as SpaLoc
from .spaloc.network import MachineRules as MachineRules, SubgraphScorer as SubgraphScorer
from .spaloc.settings import MachineShape as MachineShape, SpaLocShape as SpaLocShape
