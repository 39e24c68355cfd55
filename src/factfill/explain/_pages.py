"""Self-contained HTML pages. Jinja escapes every name; only the plots go in as they are."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from ..evaluation import VERDICTS, Figure, unflatten
from ..printing import printable
from ._notation import atom_text

_MOST_DRAWN = 20  # pictures of evidence on a page; drawing them is most of its cost
_MOST_BARS = 30  # relations in the bar chart, so that it fits a screen; the table has all


@cache
def _templates() -> Any:
    import jinja2  # it and Matplotlib are slow to import

    from . import _plots

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.globals |= {"plots": _plots, "most_drawn": _MOST_DRAWN, "verdicts": VERDICTS}
    environment.filters |= {"atom": atom_text, "cell": _cell, "unflatten": unflatten}
    environment.tests["figure"] = lambda value: isinstance(value, Figure)
    return environment


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "no rank" if value == float("inf") else f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else printable(str(value))


def _render(part: str, title: str, whole: bool, **values: Any) -> str:
    page = _templates().get_template("page.html")
    return page.render(part=part, title=title, whole=whole, **values)


def explanation_page(explanations: Sequence[Any], *, whole: bool) -> str:
    """A page of `Explanation`s or, without `whole`, a fragment for a notebook."""
    return _render("explanations.html", "Evidence", whole, explanations=explanations)


def figures_html(title: str, figures: Mapping[str, Any], note: str = "") -> str:
    """A fragment for a notebook, with the numbers and texts among `figures`."""
    return _render("figures.html", title, False, figures=unflatten(figures), note=note)


def evaluation_page(
    result: Mapping[str, Any],
    summary: Mapping[str, Any],
    errors: Sequence[Mapping[str, Any]],
    explanations: Sequence[Any],
) -> str:
    """`summary` is the model's. `explanations` are those of some of the `errors`."""
    values = {"result": result, "figures": unflatten(result), "note": result["method"]}
    values |= {"summary": summary, "errors": errors, "explanations": explanations}
    return _render("evaluation.html", "Evaluation", True, most_bars=_MOST_BARS, **values)
