"""The settings of the additive model and of RESCAL. Listing them imports nothing heavy."""

from dataclasses import dataclass
from typing import Literal

from ..errors import InputError
from ..options import option
from ..settings import Settings, setting

MOST_RANK = 64  # a relation stores up to twice this many numbers per entity

ALL_COMPONENTS = "subject,object,pair,reverse,totals,products,paths,rescal"
_ALL_CELLS_UP_TO = 300  # entities; beyond that, all pairs cost far more than a sample of them
_MOST_WITH_ALL_CELLS = 20_000  # entities; each pass of a solver then visits 400 million cells
_RANK_HELP = "The rank of the factors. By default it is searched for."
_PENALTY_HELP = "The weight of the penalty. By default it is searched for."


@dataclass(frozen=True)
class AdditiveSettings(Settings):
    form: Literal["logistic", "least-squares", "two-step"] = setting(
        "logistic", "The loss and its solver."
    )
    components: str = setting(ALL_COMPONENTS, "The components to use, as A,B,C. By default all.")
    zeros: Literal["auto", "all", "sample"] = setting("auto", "The false cells to fit.")
    rank: int = setting(None, _RANK_HELP, 1, MOST_RANK)
    penalty: float = setting(None, _PENALTY_HELP, 1e-6, 1e6)
    trials: int = setting(None, "The settings that the search tries.", 1, 1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.components, str):
            object.__setattr__(self, "components", ",".join(self.components))
        from ._components import find_components  # which imports SciPy

        find_components(self.names_of_components)
        if self.form != "logistic" and self.zeros == "sample":
            zeros, form = option("zeros", "sample"), option("form", self.form)
            raise InputError(f"{zeros} does not apply to {form}.")

    @property
    def names_of_components(self) -> list[str]:
        return list(dict.fromkeys(map(str.strip, self.components.split(","))))

    def takes_all_cells(self, entities: int) -> bool:
        if self.form == "logistic" and self.zeros != "all":
            return self.zeros == "auto" and entities <= _ALL_CELLS_UP_TO
        if entities > _MOST_WITH_ALL_CELLS:
            raise InputError(
                f"{option('zeros', 'all')}, and every {option('form')} but logistic, visit all "
                f"pairs of at most {_MOST_WITH_ALL_CELLS:,} entities, and there are {entities:,}."
            )
        return True


@dataclass(frozen=True)
class RescalSettings(Settings):
    rank: int = setting(None, _RANK_HELP, 1, 1000)
    penalty: float = setting(None, _PENALTY_HELP, 1e-6, 1e6)
    trials: int = setting(4, "The settings that the search tries.", 1, 1000)
