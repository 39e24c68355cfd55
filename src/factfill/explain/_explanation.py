"""What `explain` returns: evidence with names in place of ids, as text, a frame or a page."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..attributes import shared_words, shown
from ..datalog import clause_text
from ..files import write_text
from ..store import ABSENT, Facts, encode_name, plain_entity, plain_relation
from ._evidence import Evidence
from ._notation import REASON_SEPARATOR, Fact, atom_text, chain_text
from ._pages import explanation_page

_NOTES = {
    "types": "The score comes mainly from the types of the entities, and not from a chain.",
    "factors": "The score comes mainly from latent factors, and not from a chain.",
    "analogies": "The score comes mainly from facts with a similar entity in place of one.",
    "numbers": "The score comes mainly from numbers or dates that go together.",
    "answers": "This relation seldom or never takes more answers than the facts already give.",
    "kind": "One argument is of a kind that seldom or never stands in its position.",
    "self_loop": "This relation seldom or never joins an entity to itself.",
    "chance": "Nothing in the facts favours it over a claim that is drawn at random.",
    "none": "No rule of the model derives it.",
    "unknown": "The model derives it, but no rule was found that says why.",
}
FACT_LIST = pl.List(pl.Struct({"relation": pl.String, "arguments": pl.List(pl.String)}))
_COLUMNS: dict[str, Any] = {
    "relation": pl.String,
    "arguments": pl.List(pl.String),
    "score": pl.Float64,
    "probability": pl.Float64,
    "basis": pl.String,
    "evidence": FACT_LIST,
    "chains": pl.List(pl.List(pl.Int32)),
    "probability_without": pl.Float64,
    "against": FACT_LIST,
    "absent": FACT_LIST,
    **dict.fromkeys(["rule", "why", "head", "tail"], pl.String),
}


@dataclass(frozen=True)
class Explanation:
    claim: Fact
    score: float
    probability: float
    basis: str  # what the score mainly rests on; see docs/explaining.md
    chains: list[list[Fact]]
    evidence: list[Fact]  # the facts of the chains, and any others that the rule needs
    probability_without: float | None  # once the evidence is taken out of the graph
    against: list[Fact]  # given facts without which it would be likelier
    absent: list[Fact]  # facts that would rule it out, and are not given
    rule: str | None
    rival: Fact | None = None  # a far likelier claim; the facts `against` speak for it
    # The same for people: with display names beside the ids, and with words in quotes.
    labelled: "Explanation | None" = field(default=None, repr=False, compare=False)

    @staticmethod
    def of(
        facts: Facts, claim: Fact, score: float, probability: float, found: Evidence
    ) -> "Explanation":
        rule = " ".join(clause_text(facts.schema, clause) for clause in found.clauses) or None

        found = _with_shared_words(facts, found, encode_name(claim[1], facts.entities))

        def spelled(spell: Callable[[str], str]) -> Explanation:
            def name(relation: int, arguments: list[int]) -> Fact:
                arguments = arguments[: facts.schema.arities[relation]]
                names = (None if e == ABSENT else spell(facts.entities[e]) for e in arguments)
                return plain_relation(facts.schema.names[relation]), *names

            def named(ids: Sequence[int]) -> list[Fact]:
                claims = facts.claims(np.array(ids, int))
                return list(map(name, claims.relation.tolist(), claims.arguments.tolist()))

            return Explanation(
                (claim[0], *map(spell, claim[1:])),
                score,
                probability,
                found.basis,
                list(map(named, found.chains)),
                named(found.facts),
                found.probability_without,
                named(found.against),
                [name(*atom) for atom in found.absent],
                rule,
                found.rival and name(*found.rival),
            )

        labelled = spelled(partial(shown, facts)) if facts.attributes else None
        return replace(spelled(plain_entity), labelled=labelled)

    def lines(self) -> Iterator[str]:
        """The reasons, one to a line."""
        if self.labelled:
            yield from self.labelled.lines()
            return
        if note := _NOTES.get(self.basis):
            yield note
        in_chains = {fact for chain in self.chains for fact in chain}
        yield from (f"Chain: {chain_text(chain, self.claim[1])}" for chain in self.chains)
        yield from (f"And: {atom_text(fact)}" for fact in self.evidence if fact not in in_chains)
        yield from (f"It hangs on the absence of {atom_text(fact)}." for fact in self.absent)
        if self.rival:
            yield f"Against it: {atom_text(self.rival)} is far likelier."
            if self.against:
                yield f"The chain for that: {chain_text(self.against, self.rival[1])}"
        for fact in map(atom_text, () if self.rival else self.against):
            if self.basis == "absence":
                yield f"The rule needs the absence of {fact}, which is a fact."
            else:
                yield f"Against it: {fact}"
        if self.rule:
            yield f"Rule: {self.rule}"
        if self.probability_without is not None:
            still_likely = self.probability_without > max(0.5, self.probability / 2)
            remark = ", as other facts carry it too" if still_likely else ""
            yield f"Without the evidence: {self.probability_without:.3g}{remark}."

    @property
    def title(self) -> str:
        return f"{atom_text((self.labelled or self).claim)} has probability {self.probability:.3g}."

    def __str__(self) -> str:
        return "\n  ".join([self.title, *self.lines()])

    def _repr_html_(self) -> str:
        return explanation_page([self], whole=False)

    def _row(self) -> dict[str, Any]:
        row = {**vars(self), **_record(self.claim), "why": REASON_SEPARATOR.join(self.lines())}
        row |= {name: list(map(_record, row[name])) for name in ("evidence", "against", "absent")}
        row["chains"] = [list(map(self.evidence.index, chain)) for chain in self.chains]
        row["head"], row["tail"] = self.claim[1:] if len(self.claim) == 3 else (None, None)
        return row


def _with_shared_words(facts: Facts, found: Evidence, start: int) -> Evidence:
    """A link between two texts that are alike is shown as the rarest word that they share."""
    if not facts.schema.is_evidence.any():
        return found
    chains = [tuple(dict.fromkeys(shared_words(facts, chain, start))) for chain in found.chains]
    return replace(
        found, chains=list(dict.fromkeys(chains)), against=shared_words(facts, found.against, start)
    )


def _record(fact: Fact) -> dict[str, Any]:
    return {"relation": fact[0], "arguments": list(fact[1:])}


class Explanations(list[Explanation]):
    """One for each claim. They print as text, and show as a page in Jupyter."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self))

    def to_frame(self) -> pl.DataFrame:
        """A row for each claim. Facts are structs of `relation` and `arguments`.

        The last columns, `head` and `tail`, are null unless the claim is a pair.
        """
        rows = [explanation._row() for explanation in self]
        return pl.DataFrame({name: [row[name] for row in rows] for name in _COLUMNS}, _COLUMNS)

    def save_page(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        write_text(Path(path), explanation_page(self, whole=True))

    def _repr_html_(self) -> str:
        return explanation_page(self, whole=False)
