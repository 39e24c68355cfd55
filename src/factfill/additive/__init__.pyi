from ._bases import Bases as Bases, Basis as Basis, Subspaces as Subspaces
from ._cells import all_cells as all_cells, sample_cells as sample_cells
from ._components import (
    Component as Component,
    find_components as find_components,
    register_component as register_component,
)
from ._context import Context as Context
from ._problem import Parameters as Parameters, Penalties as Penalties, Problem as Problem
from ._rescal import (
    MOST_SWEEPS as MOST_SWEEPS,
    fit_rescal as fit_rescal,
    rescal_candidates as rescal_candidates,
    rescal_sweeps as rescal_sweeps,
)
from ._search import Solution as Solution, fit_relation as fit_relation
from ._solvers import backfit as backfit, minimise as minimise, two_step as two_step
from .settings import AdditiveSettings as AdditiveSettings, RescalSettings as RescalSettings
