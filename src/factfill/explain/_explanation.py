"""Evidence by name, as users get it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..datalog import clause_text
from ..files import write_text
from ..io import format_query
from ..store import ABSENT, Facts
from ._evidence import Evidence

Fact = tuple[Any, ...]
"""A relation and then its arguments. In a fact that must be absent, None stands for anyone."""

_NOTES = {
    "types": "The score comes mainly from the types of the entities, and not from a chain.",
    "factors": "The score comes mainly from latent factors, and not from a chain.",
    "analogies": "The score comes mainly from facts with a similar entity in place of one.",
    "answers": "This relation seldom or never takes more answers than the facts already give.",
    "kind": "One argument is of a kind that seldom or never stands in its position.",
    "self_loop": "This relation seldom or never joins an entity to itself.",
    "none": "No rule of the model derives it.",
    "unknown": "The model derives it, but no rule was found that says why.",
}
_FACTS = pl.List(pl.Struct({"relation": pl.String, "arguments": pl.List(pl.String)}))


def written(fact: Fact) -> str:
    return format_query(fact[0], fact[1:])


@dataclass(frozen=True)
class Explanation:
    claim: Fact
    score: float
    probability: float
    basis: str  # what the score mainly rests on; see docs/explaining.md
    chains: list[list[Fact]]
    evidence: list[Fact]  # the facts of the chains, and any others that it takes
    probability_without: float | None  # once the evidence is taken out of the graph
    against: list[Fact]  # given facts without which it would be likelier
    absent: list[Fact]  # facts that would rule it out, and are not given
    rule: str | None

    @staticmethod
    def of(
        facts: Facts, claim: Fact, score: float, probability: float, found: Evidence
    ) -> "Explanation":
        def name(relation: int, arguments: list[int]) -> Fact:
            names = (None if e == ABSENT else facts.entities[e] for e in arguments)
            return facts.schema.names[relation], *list(names)[: facts.schema.arities[relation]]

        def named(ids: Any) -> list[Fact]:
            return list(map(name, *(each.tolist() for each in facts.claims(np.array(ids, int)))))

        return Explanation(
            claim,
            score,
            probability,
            found.basis,
            list(map(named, found.chains)),
            named(found.facts),
            found.probability_without,
            named(found.against),
            [name(*each) for each in found.absent],
            found.clause and clause_text(facts.schema, found.clause),
        )

    def lines(self) -> Iterator[str]:
        """The reasons, one to a line."""
        if note := _NOTES.get(self.basis):
            yield note
        in_chains = {fact for chain in self.chains for fact in chain}
        yield from ("Chain: " + " -> ".join(map(written, chain)) for chain in self.chains)
        yield from (f"And: {written(fact)}" for fact in self.evidence if fact not in in_chains)
        yield from (f"It hangs on the absence of {written(fact)}." for fact in self.absent)
        for fact in self.against:
            decides = self.basis == "absence"
            yield (
                f"The rule needs the absence of {written(fact)}, which is a fact."
                if decides
                else f"Against it: {written(fact)}"
            )
        if self.rule:
            yield f"Rule: {self.rule}"
        if self.probability_without is not None:
            kept = self.probability_without > max(0.5, self.probability / 2)
            yield (
                f"Without the evidence: {self.probability_without:.3g}"
                + ", as other facts carry it too" * kept
                + "."
            )

    @property
    def title(self) -> str:
        return f"{written(self.claim)} has probability {self.probability:.3g}."

    def __str__(self) -> str:
        return "\n  ".join([self.title, *self.lines()])

    def _repr_html_(self) -> str:
        return Explanations([self])._repr_html_()


class Explanations(list[Explanation]):
    """One for each claim. They print as text, and show as a page in Jupyter."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self))

    def to_frame(self) -> pl.DataFrame:
        """A row for each claim. Facts are structs of `relation` and `arguments`."""

        def records(facts: list[Fact]) -> list[dict[str, Any]]:
            return [{"relation": fact[0], "arguments": list(fact[1:])} for fact in facts]

        columns: dict[str, tuple[Any, Any]] = {
            "relation": (pl.String, lambda x: x.claim[0]),
            "arguments": (pl.List(pl.String), lambda x: list(x.claim[1:])),
            "score": (pl.Float64, lambda x: x.score),
            "probability": (pl.Float64, lambda x: x.probability),
            "basis": (pl.String, lambda x: x.basis),
            "evidence": (_FACTS, lambda x: records(x.evidence)),
            "chains": (
                pl.List(pl.List(pl.Int32)),
                lambda x: [list(map(x.evidence.index, c)) for c in x.chains],
            ),
            "probability_without": (pl.Float64, lambda x: x.probability_without),
            "against": (_FACTS, lambda x: records(x.against)),
            "absent": (_FACTS, lambda x: records(x.absent)),
            "rule": (pl.String, lambda x: x.rule),
            "why": (pl.String, lambda x: " | ".join(x.lines())),
        }
        return pl.DataFrame(
            pl.Series(name, list(map(get, self)), kind) for name, (kind, get) in columns.items()
        )

    def save_page(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from ._pages import explanation_page

        write_text(Path(path), explanation_page(self, whole=True))

    def _repr_html_(self) -> str:
        from ._pages import explanation_page

        return explanation_page(self, whole=False)
