"""A model on one set of facts, and the verbs that ask it about them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from ..attributes import with_classes_as_facts
from ..engines import Engine, Predictor, sharding
from ..errors import InputError
from ..evaluation import EvaluationInput
from ..explain import Explanation, Explanations, evaluation_page, figures_html
from ..files import check_output, write_text
from ..io import ReadOptions, Source, expecting, read_facts, read_labels, with_attributes
from ..options import option
from ..progress import Progress, counted, log, silence
from ..store import ABSENT, Claims, Facts, Schema
from ._answers import candidate_mask, claim_table, list_answers, suspicious_facts
from ._queries import Queries, check_target, needs_all_attributes, only_as_answer
from ._runtime import Options, choose_device, runtime
from ._shipped import shipped

_EXPLAINED_AT_ONCE = 64  # claims; the messages of all their queries are held together
_MOST_EXPLAINED = 3  # mistakes, in a report

Names = str | os.PathLike[str] | Iterable[str]


class Evaluation(dict[str, Any]):
    """The figures of one run. In Jupyter they show as a table."""

    def _repr_html_(self) -> str:
        return figures_html("Evaluation", self, self["method"])


@dataclass(frozen=True, eq=False, repr=False)
class Reasoner:
    """A model that is bound to facts, as made by `Model.bind`. Threads can share one.

    Every verb also takes `threads`, `quiet` and `reading`, in place of those given to `bind`.
    `predict` and `infer` shard their work over Ray if `cluster` is the address of a running one.
    """

    facts: Facts
    graph: Facts  # the facts, and those that stand for the attributes that the model uses
    _predictor: Predictor
    summary: dict[str, Any]
    _engine: Engine
    _device: str
    _options: Options

    @staticmethod
    def of(
        predictor: Predictor, summary: dict[str, Any], facts: Facts, options: Options
    ) -> "Reasoner":
        device = choose_device(predictor.kind, options.get("device", "auto"))
        graph = predictor.graph_for(facts)
        engine = predictor.bind(_aligned(graph, predictor.schema_for(graph)), device)
        return Reasoner(
            facts, graph, predictor, {**summary, **engine.summary}, engine, device, options
        )

    def __repr__(self) -> str:
        return (
            f"<Reasoner: {' + '.join(self._predictor.parts)} on {counted(len(self.facts), 'fact')}>"
        )

    @property
    def schema(self) -> Schema:
        return self._engine.facts.schema

    def with_defaults(self) -> "Reasoner":
        """Without the options that were given to `bind`, apart from the device."""
        return replace(self, _options={"device": self._options.get("device", "auto")})

    def with_facts(self, more: Source, **options: Unpack[Options]) -> "Reasoner":
        """A new reasoner that has these facts too. This one stays as it is."""
        attributes = options.pop("attributes", None)
        with self._running(options) as reading:
            facts = self.facts.joined(read_facts(more, reading))
            facts = with_attributes(facts, attributes, reading)
            return Reasoner.of(self._predictor, self.summary, facts, self._options)

    def predict(
        self,
        queries: Source,
        *,
        top: int = 10,
        candidates: Names | None = None,
        keep_known: bool = True,
        explain: bool = False,
        cluster: str | None = None,
        **options: Unpack[Options],
    ) -> pl.DataFrame:
        """The best answers to `"uncle(ann, ?)"`, to a list of such queries, or to a table of them.

        Returns one row per answer: `query`, `rank`, `entity`, `score`, `probability`, `known`,
        `index` (the place of the query in the input), `probability_if_missing`, and the `relation`,
        `head` and `tail` of the fact. Up to `top` answers that are among the facts come first,
        unless `keep_known` is false, and then up to `top` new ones.
        `"?(ann, bob)"` has relations for answers.

        `probability` takes a query with no answer to have one, but not a query with answers to
        lack another. `probability_if_missing` takes every query to lack one. `explain` adds
        `basis`, `evidence` and `why`, as from `Explanations.to_frame`.

        A query for a number or a date, such as `"born(ann, ?)"`, gets a `value`, and the ends `low`
        and `high` of an 80% interval. If the entities have display names, there is a column `name`.
        """
        if top < 1:
            raise InputError(f"{option('top')} is {top}; it must be at least 1.")
        with self._running(options) as reading:
            asked = Queries.read(queries, reading).with_ids(self.facts)
            wanted = top, candidates, reading, keep_known, explain, cluster
            if not self.facts.attributes:
                return self._ranked(asked, *wanted)
            ordered = self._asks_for_value(asked)
            parts = [
                (at, x._ranked(asked.take(at), *wanted)) for x, at in self._divide(asked, ~ordered)
            ]
            if len(at := np.flatnonzero(ordered)):
                parts.append((at, self._values.table(asked.take(at), keep_known, explain)))
        tables = (x.with_columns(index=pl.Series(at[x["index"].to_numpy()])) for at, x in parts)
        return pl.concat(tables, how="diagonal").sort("index", maintain_order=True)

    def _ranked(
        self,
        asked: Queries,
        top: int,
        candidates: Names | None,
        reading: ReadOptions,
        keep_known: bool,
        explain: bool,
        cluster: str | None,
    ) -> pl.DataFrame:
        engine = self._engine
        allowed = candidate_mask(candidates, engine.facts, reading)
        with sharding(engine, cluster, self._device) as run_shards:
            listed = list_answers(
                engine, asked, self._targets, top, allowed, keep_known, run_shards
            )
        answers = listed.table(engine.facts, asked.texts)
        if not explain:
            return answers
        reasons = self._explain(Claims(listed.relation, listed.arguments)).to_frame()
        return answers.hstack(reasons.select("basis", "evidence", "why"))

    def score(
        self, claims: Source = None, *, suspicious: bool = False, **options: Unpack[Options]
    ) -> pl.DataFrame:
        """Score `claims` in their order or, if `suspicious`, the facts, least plausible first.

        Returns `relation`, `arguments`, `score`, `probability`, `known`, `head` and `tail`. A claim
        that is among the facts is scored as if it were not. With `suspicious`, the probability is
        that the given fact is right, and the worst get `suggestion`, `replaces` and `why`.
        """
        if suspicious == (claims is not None):
            raise InputError(f"Give either {option('claims')} or {option('suspicious', True)}.")
        with self._running(options) as reading:
            if suspicious:
                return suspicious_facts(self._engine, self._explain)
            parts = [(at, x._scored(own)) for x, at, own in self._claims(claims, reading)]
        index, tables = zip(*parts, strict=True)
        return pl.concat(tables)[np.concatenate(index).argsort()]

    def _scored(self, claims: Claims) -> pl.DataFrame:
        given, (score, probability) = self._engine.given, self._engine.score(claims)
        known = given.find(claims) != ABSENT
        return claim_table(given, claims, score=score, probability=probability, known=known)

    def infer(
        self,
        *,
        target: str | Sequence[str] | None = None,
        min_probability: float = 0.5,
        cluster: str | None = None,
        **options: Unpack[Options],
    ) -> pl.DataFrame:
        """All derived or missing facts: `relation`, `arguments`, `probability`, `head`, `tail`."""
        wanted: dict[str, Any] = {"target": target, "min_probability": min_probability}
        return pl.concat(self.infer_batches(**wanted, cluster=cluster, **options))

    def infer_batches(
        self,
        *,
        target: str | Sequence[str] | None = None,
        min_probability: float = 0.5,
        cluster: str | None = None,
        **options: Unpack[Options],
    ) -> Iterator[pl.DataFrame]:
        """As `infer`, in pieces, so that the whole result is never in memory."""
        if not 0 < min_probability <= 1:
            raise InputError(
                f"{option('min_probability')} is {min_probability}; it must be above 0 and "
                "at most 1."
            )
        engine, targets = self._engine, self.target_ids(target)
        batch: Any = engine.facts.claims(np.empty(0, int)), np.empty(0)
        with sharding(engine, cluster, self._device) as run_shards:
            batches = engine.infer(targets, float(min_probability), run_shards)
            while batch is not None:
                yield claim_table(engine.facts, batch[0], probability=batch[1])
                with self._running(options):  # not around the yield, where the caller's code runs
                    batch = next(batches, None)

    def explain(self, claims: Source, **options: Unpack[Options]) -> Explanations:
        """The evidence for `"uncle(ann, bob)"`, for a list of such claims, or for a table."""
        with self._running(options) as reading:
            found = dict[int, Explanation]()
            for reasoner, index, encoded in self._claims(claims, reading):
                found.update(zip(index.tolist(), reasoner._explain(encoded), strict=True))
        return Explanations(found[i] for i in sorted(found))

    def rules(
        self, *, target: str | Sequence[str] | None = None, **options: Unpack[Options]
    ) -> pl.DataFrame:
        """Datalog clauses: `relation`, `rule`, `support`, `confidence` and `coverage`.

        `coverage` is the share of the model's output that a relation's rules so far derive.
        """
        with self._running(options):
            return self._engine.rules(self.target_ids(target))

    def evaluate(
        self,
        test: Source,
        *,
        known: Source = None,
        candidates: Names | None = None,
        protocol: str | None = None,
        seed: int = 0,
        report: str | os.PathLike[str] | None = None,
        **options: Unpack[Options],
    ) -> Evaluation:
        """Measure the model on the `test` facts.

        `protocol` is `ranking`, `auc-pr`, `auc-pr-spaloc` or `labels`. The default is `labels` if
        the model was fitted to labels or some test rows are labelled false, and else `ranking`.
        `known` lists further true facts, to be filtered out of rankings, and `candidates` the only
        names to rank. `seed` draws the negatives of AUC-PR. `report` names an HTML page to write.

        Returns `protocol`, `queries`, the protocol's figures, each with `_low`, `_high` and
        `_baseline`, a `verdict`, and `method`, which describes them.
        """
        if seed < 0:
            raise InputError(f"{option('seed')} is {seed}; it must not be negative.")
        if report is not None:
            check_output(Path(report))
        with self._running(options) as reading:
            facts, labels = self._engine.facts, read_labels(test, reading)
            others = None if known is None else read_facts(known, reading)
            allowed = candidate_mask(candidates, facts, reading)
            measured = self._engine.evaluate(
                EvaluationInput(labels, others, allowed, protocol, seed)
            )
            if report is not None:
                worst = measured.mistaken or facts.claims(np.empty(0, int))
                reasons = self._explain(worst.take(slice(_MOST_EXPLAINED)))
                page = evaluation_page(measured.fields, self.summary, measured.errors, reasons)
                write_text(Path(report), page)
        return Evaluation(measured.fields)

    def density(self, **options: Unpack[Options]) -> pl.DataFrame:
        """Per `layer` and `arity` of SpaLoc: tuples `computed`, tuples `kept`, `density`."""
        with self._running(options):
            if (rows := self._engine.layer_sizes()) is None:
                raise InputError(
                    f"Only a spaloc model that was fitted with {option('labels')} has a density."
                )
        frame = pl.DataFrame(rows, ["layer", "arity", "computed", "kept"], orient="row")
        entities = float(len(self.facts.entities))
        return frame.with_columns(density=pl.col("kept") / entities ** pl.col("arity"))

    def target_ids(self, target: str | Sequence[str] | None) -> list[int]:
        """The numbers of these targets in the model's schema; by default, of all."""
        schema, targets = self.schema, self._engine.targets
        names = [target] if isinstance(target, str) else target or targets
        for name in names if target else ():
            if problem := check_target(name, schema, targets):
                raise InputError(f"{option('target')}: {problem}")
        return sorted({schema.ids[name] for name in names})

    @property
    def _targets(self) -> np.ndarray:
        return self._engine.target_mask

    @contextmanager
    def _running(self, options: Options) -> Iterator[ReadOptions]:
        """Yields how to read files: a row that has one of the model's relations is no header."""
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {name!r}")
        if options.get("attributes") is not None:
            raise InputError("Attributes go with the facts. Pass them to `Model.bind`.")
        if (
            "device" in options
            and choose_device(self._predictor.kind, options["device"]) != self._device
        ):
            raise InputError("A reasoner stays on its device. Pass `device` to `Model.bind`.")
        options = self._options | options
        with runtime(options.get("threads"), options.get("quiet", False)):
            reading = options.get("reading")
            yield expecting(reading, self.schema.ids) if reading else self._reading

    @cached_property
    def _reading(self) -> ReadOptions:
        return expecting(None, self.schema.ids)

    def _claims(
        self, source: Source, reading: ReadOptions
    ) -> Iterator[tuple["Reasoner", np.ndarray, Claims]]:
        """The reasoners that judge these claims, each with the indexes of its own, and those."""
        asked = Queries.read(source, reading, blanks=False).with_ids(self.facts)
        for i in np.flatnonzero(ordered := self._asks_for_value(asked))[:1].tolist():
            raise InputError(f"{asked.origin(i)}: {only_as_answer(asked.named.relation[i])}")
        for reasoner, index in self._divide(asked, ~ordered):
            own = asked if len(index) == len(ordered) else asked.take(index)
            claims = own.claims(reasoner._engine.facts, reasoner._targets)
            reasoner._engine.warn_about(claims)
            yield reasoner, index, claims

    def _asks_for_value(self, asked: Queries) -> np.ndarray:
        ordered = [
            x for x, a in self.facts.attributes.items() if a.is_ordered and x not in self.schema.ids
        ]
        return asked.named.relation.is_in(ordered).fill_null(False).to_numpy()

    def _divide(self, asked: Queries, mask: np.ndarray) -> Iterator[tuple["Reasoner", np.ndarray]]:
        """Who answers each of the queries in the mask: this reasoner, or `_describing`."""
        beyond = mask & needs_all_attributes(asked, self.facts, self._engine)
        if (mask & ~beyond).any():
            yield self, np.flatnonzero(mask & ~beyond)
        if beyond.any():
            yield self._describing, np.flatnonzero(beyond)

    @cached_property
    def _describing(self) -> "Reasoner":
        """The pre-trained model with all attributes, for what only those can answer."""
        log.info("The pre-trained model answers about classes, and about entities with no facts.")
        predictor, summary = shipped()
        facts = with_classes_as_facts(self.facts, self.facts.attributes)
        return Reasoner.of(
            replace(predictor, chooses_evidence=False), summary, facts, self._options
        )

    @cached_property
    def _values(self) -> Any:
        from ._values import ValueAnswers  # loads SciPy

        return ValueAnswers(self.facts)

    def _explain(self, claims: Claims) -> Explanations:
        engine, result, count = self._engine, Explanations(), len(claims.relation)
        with Progress("Explaining", count) as bar, silence():
            for first in range(0, count, _EXPLAINED_AT_ONCE):
                batch = claims.take(slice(first, first + _EXPLAINED_AT_ONCE))
                score, probability = engine.score(batch)
                names = (
                    (relation, *rest) for relation, rest in engine.facts.name(batch).iter_rows()
                )
                evidence = engine.evidence(batch, score, probability)
                rows = zip(names, score.tolist(), probability.tolist(), evidence, strict=True)
                result += (Explanation.of(engine.facts, *row) for row in rows)
                bar.update(len(score))
        return result


def _aligned(facts: Facts, schema: Schema) -> Facts:
    graph = facts.aligned(schema)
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
