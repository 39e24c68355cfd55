"""The pictures of the pages, as SVG elements."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import pairwise
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..evaluation import unflatten
from ..printing import printable
from ._notation import Fact

_INK, _BLUE, _ORANGE, _GREY = "#1f2933", "#2563a8", "#c2570c", "#9aa5b1"
_PALE_BLUE = "#9cc0e8"
_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, in the browser's fonts
    "svg.hashsalt": "factfill",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


def _as_svg(draw: Callable[..., Any]) -> Callable[..., str]:
    @wraps(draw)
    def svg(*arguments: Any) -> str:
        text = io.StringIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            draw(*arguments).figure.savefig(
                text, format="svg", metadata=unsigned, bbox_inches="tight"
            )
        return text.getvalue()[text.getvalue().index("<svg") :]

    return svg


def _short(name: str, width: int = 26) -> str:  # about four such names fit across a picture
    """The end of a long name, which in a path or an IRI is what tells it from others."""
    name = printable(name, one_line=True)
    return name if len(name) <= width else "…" + name[1 - width :]


@_as_svg
def learning_curve(curve: Sequence[Sequence[float]], metric: str) -> Axes:
    axes = Figure((4.6, 3.4)).subplots()
    axes.plot(*zip(*curve, strict=True), "o-", color=_BLUE, markersize=3)
    axes.set(xlabel="Training step", ylabel=f"Validation {metric}", xlim=(0, None))
    return axes


@_as_svg
def reliability(bins: Sequence[dict[str, float]]) -> Axes:
    axes = Figure((4.6, 3.4)).subplots()
    stated, right, count = ([row[key] for row in bins] for key in ("probability", "right", "count"))
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    axes.scatter(stated, right, [12 + 160 * n / max(count) for n in count], c=_BLUE, clip_on=False)
    axes.set(xlabel="Stated probability", ylabel="Share that is right", xlim=(0, 1), ylim=(0, 1))
    return axes


@_as_svg
def by_relation(rows: Sequence[dict[str, Any]], figure: str) -> Axes:
    axes = Figure((9, 0.7 + 0.25 * len(rows))).subplots()
    value, low, high, baseline = zip(*(unflatten(row)[figure] for row in rows), strict=True)
    axes.barh(places := range(len(rows)), value, color=_PALE_BLUE)
    axes.hlines(places, low, high, color=_INK, linewidth=1)
    axes.scatter(baseline, places, 22, _ORANGE, marker="D", zorder=3, clip_on=False)
    for place in places:
        axes.text(high[place] + 0.012, place, f"{value[place]:.2f}", va="center")
    axes.set_yticks(range(len(rows)), [_short(row["relation"], 48) for row in rows])
    axes.set_xlabel("MRR" if figure == "mrr" else figure)
    axes.set(xlim=(0, 1.06), ylim=(len(rows) - 0.4, -0.6))
    return axes


def _places(claim: Fact, rows: list[list[Fact]]) -> dict[str, tuple[float, float]]:
    """The claim's arguments in a row, and each chain's other entities in a row below or above."""
    ends = list(dict.fromkeys(claim[1:]))
    places = {name: (i / max(1, len(ends) - 1), 0.0) for i, name in enumerate(ends)}
    for row in rows:
        new = list(dict.fromkeys(name for fact in row for name in fact[1:] if name not in places))
        heights = [y for _, y in places.values()]
        height = min(heights) - 1 if -min(heights) <= max(heights) else max(heights) + 1
        places |= {name: ((i + 1) / (len(new) + 1), height) for i, name in enumerate(new)}
    return places


@_as_svg
def evidence_graph(
    claim: Fact, chains: list[list[Fact]], evidence: list[Fact], against: list[Fact]
) -> Axes:
    """A box for each entity, and an arrow from each argument of a fact to the next."""
    places, arrows = _places(claim, [*chains, evidence + against]), defaultdict(list)
    lowest, highest = (pick(y for _, y in places.values()) for pick in (min, max))
    figure = Figure((9, 1.2 * (highest - lowest + 0.9)))
    axes = figure.subplots()
    axes.set(xlim=(-0.12, 1.12), ylim=(lowest - 0.45, highest + 0.45))
    axes.axis("off")
    coloured = [(claim, _BLUE), *((f, _INK) for f in evidence), *((f, _ORANGE) for f in against)]
    labels, boxes = {name: _short(name) for name in places}, {}
    for (relation, *names), colour in coloured:
        doubt = "?" if colour == _BLUE else ""
        if len(set(names)) == 1:  # a unary fact or a self-loop is written inside the box
            labels[names[0]] += f"\n[{_short(relation)}{doubt}]"
        for i, (head, tail) in enumerate(pairwise(names), 1):
            label = _short(relation) + (f" ({i} to {i + 1})" if len(names) > 2 else "") + doubt
            if head != tail:
                arrows[frozenset((head, tail))].append((head, tail, label, colour))
    for name, place in places.items():
        fill, edge = ("#dcebfa", _BLUE) if name in claim[1:] else ("#f1f3f5", _GREY)
        box = {"boxstyle": "round,pad=0.4", "fc": fill, "ec": edge}
        boxes[name] = axes.text(*place, labels[name], ha="center", va="center", bbox=box, zorder=3)
    figure.draw_without_rendering()
    for parallel in arrows.values():
        for nth, arrow in enumerate(parallel):
            _draw_arrow(axes, boxes, *arrow, nth)
    return axes


def _draw_arrow(
    axes: Any, boxes: dict[str, Any], head: str, tail: str, label: str, colour: str, nth: int
) -> None:
    """The nth arrow between two entities bends, in turn to either side."""
    start, end = boxes[head].get_position(), boxes[tail].get_position()
    (x0, y0), (x1, y1) = axes.transData.transform([start, end])
    pixels = (nth + 1) // 2 * (-1) ** nth * (1 if x0 < x1 else -1) * 0.55 * axes.figure.dpi
    bend = pixels / ((x1 - x0) ** 2 + (y1 - y0) ** 2) ** 0.5
    style = {
        "arrowstyle": "-|>",
        "color": colour,
        "linestyle": "--" if colour == _BLUE else "-",
        "connectionstyle": f"arc3,rad={bend}",
        "patchA": boxes[head].get_bbox_patch(),
        "patchB": boxes[tail].get_bbox_patch(),
    }
    axes.annotate("", xy=end, xytext=start, arrowprops=style)
    middle = (x0 + x1 + bend * (y1 - y0)) / 2, (y0 + y1 - bend * (x1 - x0)) / 2
    blank = {"boxstyle": "square,pad=0.15", "fc": "white", "ec": "none"}
    place = axes.transData.inverted().transform(middle)
    axes.text(*place, label, color=colour, size=9, ha="center", va="center", bbox=blank, zorder=4)
