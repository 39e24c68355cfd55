"""The logistic additive model of one relation (Jiang, Tresp and Krompass), and RESCAL."""

from ._bases import Bases, Basis, Subspaces
from ._cells import all_cells, sample_cells
from ._components import Component, find_components, register_component
from ._context import Context
from ._problem import Parameters, Penalties, Problem
from ._rescal import MOST_SWEEPS, RescalSettings, fit_rescal, rescal_sweeps
from ._search import AdditiveSettings, Solution, fit_relation
from ._solvers import backfit, minimise, two_step

__all__ = [
    "MOST_SWEEPS",
    "AdditiveSettings",
    "Bases",
    "Basis",
    "Component",
    "Context",
    "Parameters",
    "Penalties",
    "Problem",
    "RescalSettings",
    "Solution",
    "Subspaces",
    "all_cells",
    "backfit",
    "find_components",
    "fit_relation",
    "fit_rescal",
    "minimise",
    "register_component",
    "rescal_sweeps",
    "sample_cells",
    "two_step",
]
