"""A fitted model, and the verbs that apply it to facts."""

import os
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from ..errors import InputError
from ..evaluation import RANKING, HeldOut, ranking_metrics
from ..facts import ABSENT, Facts, ReadOptions, Source, number, read_facts, read_names
from ..models import AnchoredNetwork, NetworkRanker, score_claims
from ..progress import counted, log
from ..training import ClaimOdds
from ._answers import list_answers
from ._queries import Queries, unknown_entity
from ._runtime import Device, runtime


@dataclass(eq=False, repr=False)
class Model:
    """What `factfill.fit` learned. It holds no facts, so each verb takes those to reason over.

    `facts` is a `Facts`, or anything that `factfill.read` takes. Read once and pass the same
    `Facts` to many calls, and its indexes are built only once. Every verb also takes `threads`,
    `device` and `quiet`, and `reading` says how to read files.
    """

    network: AnchoredNetwork
    targets: tuple[str, ...]  # the relations that it predicts
    odds: ClaimOdds
    summary: dict[str, Any]  # how training went
    _ranker: tuple[Any, NetworkRanker] | None = field(default=None, init=False)

    def __repr__(self) -> str:
        return f"<Model: anchored, predicts {counted(len(self.targets), 'relation')}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        from ._file import save

        save(self, Path(path))

    def predict(
        self,
        facts: Source,
        queries: Source,
        *,
        top: int = 10,
        candidates: str | os.PathLike[str] | Iterable[str] | None = None,
        keep_known: bool = False,
        reading: ReadOptions | None = None,
        threads: int | None = None,
        device: Device = "auto",
        quiet: bool = False,
    ) -> pl.DataFrame:
        """The best answers to `"uncle(ann, ?)"`, to a list of such queries, or to a table of them.

        Returns one row per answer: `query`, `rank`, `entity`, `score`, `probability`, `known`, and
        `index`, the place of the query in the input. `probability` is the chance that the answer
        is right, given that the query has one missing, and `score` is its logarithm.
        """
        if top < 1:
            raise InputError(f"--top is {top}; it must be at least 1.")
        with runtime(threads, device, quiet) as where:
            ranker = self._bind(facts, reading, where)
            asked = Queries.read(queries, reading)
            questions = asked.questions(ranker.facts, self.targets)
            allowed = None if candidates is None else _mask(candidates, ranker.facts, reading)
            answers = list_answers(ranker, questions, top, allowed, keep_known)
        return answers.select(asked.texts.gather(answers["index"]), pl.all())

    def score(
        self,
        facts: Source,
        claims: Source = None,
        *,
        suspicious: bool = False,
        reading: ReadOptions | None = None,
        threads: int | None = None,
        device: Device = "auto",
        quiet: bool = False,
    ) -> pl.DataFrame:
        """Score `claims` in their order or, if `suspicious`, the facts, least plausible first.

        Returns `relation`, `arguments`, `score`, `probability` and `known`. A claim that is among
        the facts is scored as if it were not.
        """
        if suspicious == (claims is not None):
            raise InputError("Give either --claims or --suspicious.")
        with runtime(threads, device, quiet) as where:
            ranker = self._bind(facts, reading, where)
            if suspicious:
                rows = ranker.facts.only(self.targets).to_frame()
                numbered = ranker.facts.encode(rows)
            else:
                asked = Queries.read(claims, reading, blanks=False)
                rows, numbered = asked.rows, asked.claims(ranker.facts, self.targets)
            score = score_claims(ranker, numbered)
        scored = rows.select("relation", "arguments").with_columns(
            score=score,
            probability=self.odds.probability(score),
            known=ranker.facts.find(numbered) != ABSENT,
        )
        return scored.sort("score", maintain_order=True) if suspicious else scored

    def evaluate(
        self,
        facts: Source,
        test: Source,
        *,
        known: Source = None,
        protocol: str = "ranking",
        reading: ReadOptions | None = None,
        threads: int | None = None,
        device: Device = "auto",
        quiet: bool = False,
    ) -> dict[str, Any]:
        """Rank each argument of the `test` facts, reasoning over `facts`.

        `known` lists further true facts, which are filtered out of the rankings. Returns
        `protocol`, `queries`, `mrr`, `hits@1`, `hits@3`, `hits@10`, `unrankable` and `method`.
        """
        if protocol != "ranking":
            raise InputError(f"--protocol is {protocol!r}; it must be 'ranking'.")
        with runtime(threads, device, quiet) as where:
            ranker = self._bind(facts, reading, where)
            given = read_facts(test, reading)
            test = given.only(self.targets)
            if not len(test):
                raise InputError("The model predicts none of the relations in the test facts.")
            known = None if known is None else read_facts(known, reading)
            held_out = HeldOut.prepare(ranker.facts, test, known)
            ranks = held_out.ranks(ranker)
        if seen := held_out.hidden.sizes.sum():
            log.warning(
                f"{seen:,} of the queries come from test facts that are also among the facts. "
                "Each is ranked with its own fact hidden."
            )
        ranks = np.append(ranks, np.full(self._unpredicted(given, test), np.inf))
        return {
            "protocol": protocol,
            "queries": len(ranks),
            **ranking_metrics(ranks),
            "unrankable": int(np.isinf(ranks).sum()),
            "method": RANKING,
        }

    def _unpredicted(self, given: Facts, kept: Facts) -> int:
        """The number of test queries that are misses, as the model never saw their relation."""
        seen = given.only(self.network.schema.names)
        if len(seen) > len(kept):
            count = counted(len(seen) - len(kept), "test fact")
            log.warning(f"Left out {count} of relations other than the model's --target.")
        if len(given) > len(seen):
            count = counted(len(given) - len(seen), "test fact")
            log.warning(f"Counted as misses: {count} of relations that the model never saw.")
        return len(given.arguments) - len(seen.arguments)

    def _bind(
        self, source: Source, reading: ReadOptions | None, device: torch.device
    ) -> NetworkRanker:
        """A ranker over these facts. The last one is kept, with its backgrounds."""
        facts = read_facts(source, reading)
        self.network.to(device).eval()
        if self._ranker is None or self._ranker[0]() is not facts:
            self._ranker = weakref.ref(facts), NetworkRanker(self.network, self._align(facts))
        return self._ranker[1]

    def _align(self, facts: Facts) -> Facts:
        graph = facts.aligned(self.network.schema)
        unseen = [name for name in facts.schema.names if name not in graph.schema.ids]
        listed = ", ".join(map(repr, unseen[:5])) + ", ..." * (len(unseen) > 5)
        if not len(graph):
            raise InputError(f"The model knows none of the relations in these facts: {listed}.")
        if len(graph) < len(facts):
            log.warning(
                f"Left out {counted(len(facts) - len(graph), 'fact')} of "
                f"{counted(len(unseen), 'relation')} that the model never saw: {listed}."
            )
        return graph


def _mask(candidates: Any, graph: Facts, reading: ReadOptions | None) -> np.ndarray:
    names = read_names(candidates, reading.encoding if reading else None)
    ids = number(pl.Series(names, dtype=pl.String), graph.entities)
    if (ids == ABSENT).any():
        raise InputError(f"--candidates: {unknown_entity(names[ids.argmin()], graph)}")
    return np.bincount(ids, minlength=len(graph.entities)) > 0
