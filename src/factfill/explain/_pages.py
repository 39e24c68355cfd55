"""Self-contained HTML pages. Jinja escapes every name; only the plots go in as they are."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from ..evaluation import VERDICTS, Figure, gathered
from ..printing import printable
from ._explanation import Explanation, written

_MOST_DRAWN = 20
_MOST_BARS = 30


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
    environment.filters |= {"written": written, "cell": _cell, "gathered": gathered}
    environment.tests["figure"] = lambda value: isinstance(value, Figure)
    return environment


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "no rank" if value == float("inf") else f"{value:.3f}"
    return (
        f"{value:,}" if isinstance(value, int) else printable("" if value is None else str(value))
    )


def _render(part: str, title: str, whole: bool, **values: Any) -> str:
    return (
        _templates().get_template("page.html").render(part=part, title=title, whole=whole, **values)
    )


def explanation_page(explanations: Sequence[Explanation], *, whole: bool) -> str:
    """Without `whole`, a fragment for a notebook."""
    return _render("explanations.html", "Evidence", whole, explanations=explanations)


def figures_html(title: str, figures: Mapping[str, Any], note: str = "") -> str:
    """A fragment for a notebook, with the numbers and texts among `figures`."""
    return _render("figures.html", title, False, figures=_plain(figures), note=note)


def evaluation_page(
    result: Mapping[str, Any],
    summary: Mapping[str, Any],
    errors: Sequence[Mapping[str, Any]],
    explanations: Sequence[Explanation],
) -> str:
    """`summary` is the model's. `explanations` are those of some of the `errors`."""
    relations = result.get("relations", [])
    return _render(
        "evaluation.html",
        "Evaluation",
        True,
        figures=_plain(result),
        note=result["method"],
        summary=summary,
        relations=result.get("relation_directions", relations),
        directions=result.get("directions", []),
        bars=relations[:_MOST_BARS],
        figure="mrr" if "mrr" in result else "accuracy",
        bins=result.get("reliability", []),
        errors=errors,
        explanations=explanations,
    )


def _plain(figures: Mapping[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in gathered(figures).items() if name != "method"}
