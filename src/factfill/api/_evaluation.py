"""What `evaluate` returns."""

from collections.abc import Sequence
from typing import Any

from ..store import Claims

WORST = 15


class Evaluation(dict[str, Any]):
    """The figures of one run. `errors` describes the surest mistakes, and `mistaken` has them."""

    errors: Sequence[dict[str, Any]] = ()
    mistaken: Claims | None = None

    def _repr_html_(self) -> str:
        from ..explain import figures_html

        return figures_html("Evaluation", self, self["method"])
