"""A fitted model, and the verbs that apply it to facts."""

import math
import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from ..errors import InputError
from ..evaluation import VERDICTS, Figure, flat
from ..explain import Explanations, evaluation_page, figures_html
from ..files import check_output, write_text
from ..io import ReadOptions, Source, expecting, read_facts
from ..models import (
    Blend,
    BlendRanker,
    Calibrated,
    Constraints,
    GraphStatistics,
    MachineRules,
    Network,
    NetworkRanker,
    RuleNetwork,
    Scorer,
    SubgraphRanker,
    SubgraphScorer,
)
from ..progress import counted, log
from ..store import ABSENT, Claims, Facts, Schema
from . import _evaluating, _explaining
from ._answers import candidate_mask, list_answers
from ._completing import Completing
from ._deriving import Deriving
from ._evaluation import Evaluation
from ._queries import Queries, check_target
from ._runtime import Options, runtime
from ._sharding import spreading

Engine = Completing | Deriving

_MOST_EXPLAINED = 3


@dataclass(eq=False, repr=False)
class Model:
    """What `factfill.fit` learned. It holds no facts, so each verb takes those to reason over.

    `facts` is a `Facts`, or anything that `factfill.read` takes. Read once and pass the same
    `Facts` to many calls, and its indexes are built only once. Every verb also takes the options
    `threads`, `device`, `quiet` and `reading`. `predict` and `infer` shard their work over Ray if
    `cluster` is the address of a running cluster.
    """

    network: Network | None  # None for `additive` and `rescal`
    blend: Blend | None  # the parts that are tied to the entities of one graph
    targets: tuple[str, ...]  # the relations that it predicts
    odds: list[Any]  # for the network and then the blend or, with labels, for each target
    summary: dict[str, Any]  # how training went
    census: GraphStatistics | None = (
        None  # of the training graph; None with labels, and from format 1
    )
    _bound: tuple[Any, Engine] | None = field(default=None, init=False)

    def __repr__(self) -> str:
        parts = " + ".join(self.parts)
        return f"<Model: {parts}, predicts {counted(len(self.targets), 'relation')}>"

    def _repr_html_(self) -> str:
        figures = {"parts": " + ".join(self.parts), "relations": len(self.targets)}
        summary, name = self.summary, f"validation {self.summary['metric']}"
        if measured := summary.get("validation"):
            figures |= flat({name: Figure(*(measured[each] for each in Figure._fields))})
        if "verdict" in summary:
            figures["verdict"] = summary["verdict"]
        return figures_html("Model", figures)

    @property
    def parts(self) -> dict[str, Any]:
        """By kind: the network, if there is one, and then the parts of the blend."""
        parts = [*filter(None, [self.network]), *(self.blend.parts if self.blend else [])]
        return {part.kind: part for part in parts}

    @property
    def kind(self) -> str:
        """That of its first part."""
        return next(iter(self.parts))

    @property
    def schema(self) -> Schema:
        return self.parts[self.kind].schema

    @property
    def labelled(self) -> bool:
        """Whether it was fitted to labels, and so derives its targets from the other relations."""
        return isinstance(self.network, RuleNetwork)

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
        keep_known: bool = True,
        explain: bool = False,
        cluster: str | None = None,
        **options: Unpack[Options],
    ) -> pl.DataFrame:
        """The best answers to `"uncle(ann, ?)"`, to a list of such queries, or to a table of them.

        Returns one row per answer: `query`, `rank`, `entity`, `score`, `probability`, `known`,
        `index`, the place of the query in the input, and `probability_if_missing`. Up to `top`
        answers that are among the facts come first, unless `keep_known` is false, and then up to
        `top` new ones. `"?(ann, bob)"` has relations for answers.

        `probability` takes a query with no answer to have one, but not a query with answers to
        lack another. `probability_if_missing` takes every query to lack one. `explain` adds
        `basis`, `evidence` and `why`, as from `Explanations.to_frame`.
        """
        if top < 1:
            raise InputError(f"--top is {top}; it must be at least 1.")
        reading = self.reading(options.get("reading"))
        facts = read_facts(facts, reading)
        with self._on(facts, options) as engine:
            asked, given = Queries.read(queries, reading), self._given(facts, engine)
            allowed = candidate_mask(candidates, engine.facts, reading)
            with spreading(engine, cluster, options) as run_shards:
                answers, claims = list_answers(
                    engine, asked, self.targets, given, top, allowed, keep_known, run_shards
                )
            if explain:
                reasons = _explaining.explain(engine, claims).to_frame()
                answers = answers.hstack(reasons.select("basis", "evidence", "why"))
        return answers.select(asked.texts.gather(answers["index"]), pl.all())

    def score(
        self,
        facts: Source,
        claims: Source = None,
        *,
        suspicious: bool = False,
        **options: Unpack[Options],
    ) -> pl.DataFrame:
        """Score `claims` in their order or, if `suspicious`, the facts, least plausible first.

        Returns `relation`, `arguments`, `score`, `probability` and `known`. A claim that is among
        the facts is scored as if it were not.
        """
        if suspicious == (claims is not None):
            raise InputError("Give either --claims or --suspicious.")
        facts = read_facts(facts, self.reading(options.get("reading")))
        with self._on(facts, options) as engine:
            given = self._given(facts, engine)
            given = given.only(self.targets) if suspicious else given
            if suspicious and not len(given):
                raise InputError("The facts have none of the relations that the model predicts.")
            numbered = given.claims() if suspicious else self._claims(claims, engine, options)
            score, probability = engine.score(numbered)
        known = given.find(numbered) != ABSENT
        scored = given.name(numbered).with_columns(
            score=score, probability=probability, known=known
        )
        return scored.sort("score", maintain_order=True) if suspicious else scored

    def infer(
        self,
        facts: Source,
        *,
        target: str | Sequence[str] | None = None,
        min_probability: float = 0.5,
        cluster: str | None = None,
        **options: Unpack[Options],
    ) -> pl.DataFrame:
        """All derived or missing facts: `relation`, `arguments`, `probability`."""
        return pl.concat(
            self.infer_batches(
                facts, target=target, min_probability=min_probability, cluster=cluster, **options
            )
        )

    def infer_batches(
        self,
        facts: Source,
        *,
        target: str | Sequence[str] | None = None,
        min_probability: float = 0.5,
        cluster: str | None = None,
        **options: Unpack[Options],
    ) -> Iterator[pl.DataFrame]:
        """As `infer`, in pieces, so that the whole result is never in memory."""
        if not 0 < min_probability <= 1:
            raise InputError(
                f"--min-probability is {min_probability}; it must be above 0 and at most 1."
            )
        ids, facts = (
            self.target_ids(target),
            read_facts(facts, self.reading(options.get("reading"))),
        )
        with self._on(facts, options) as engine:
            batch: Any = engine.facts.claims(np.empty(0, int)), np.empty(0)
        with spreading(engine, cluster, options) as run_shards:
            batches = engine.infer(ids, min_probability, run_shards)
            while batch is not None:
                yield engine.facts.name(batch[0]).with_columns(probability=batch[1])
                with self._runtime(options):  # not around the yield, where the caller's code runs
                    batch = next(batches, None)

    def explain(self, facts: Source, claims: Source, **options: Unpack[Options]) -> Explanations:
        """The evidence for `"uncle(ann, bob)"`, for a list of such claims, or for a table."""
        with self._on(facts, options) as engine:
            return _explaining.explain(engine, self._claims(claims, engine, options))

    def rules(
        self,
        facts: Source,
        *,
        target: str | Sequence[str] | None = None,
        **options: Unpack[Options],
    ) -> pl.DataFrame:
        """Datalog clauses: `relation`, `rule`, `support`, `confidence` and `coverage`.

        `coverage` is the share of the model's output that a relation's rules so far derive.
        """
        ids, facts = (
            self.target_ids(target),
            read_facts(facts, self.reading(options.get("reading"))),
        )
        with self._on(facts, options) as engine:
            return _explaining.rules(engine, ids, facts.only(self.targets).within(engine.facts))

    def evaluate(
        self,
        facts: Source,
        test: Source,
        *,
        known: Source = None,
        candidates: str | os.PathLike[str] | Iterable[str] | None = None,
        protocol: str | None = None,
        seed: int = 0,
        report: str | os.PathLike[str] | None = None,
        **options: Unpack[Options],
    ) -> Evaluation:
        """Measure the model on the `test` facts, reasoning over `facts`.

        `protocol` is `ranking`, `auc-pr`, `auc-pr-spaloc` or `labels`. The default is `labels` if
        the model was fitted to labels or some test rows are labelled false, and else `ranking`.
        `known` lists further true facts, to be filtered out of rankings, and `candidates` the only
        names to rank. `seed` draws the negatives of AUC-PR. `report` names an HTML page to write.

        Returns `protocol`, `queries`, the protocol's figures, each with `_low`, `_high` and
        `_baseline`, a `verdict`, and `method`, which describes them.
        """
        if seed < 0:
            raise InputError(f"--seed is {seed}; it must not be negative.")
        if report is not None:
            check_output(Path(report))
        with self._on(facts, options) as engine:
            reading = self.reading(options.get("reading"))
            allowed = candidate_mask(candidates, engine.facts, reading)
            if isinstance(engine, Completing):
                result = _evaluating.evaluate(engine, test, known, protocol, allowed, seed, reading)
            elif allowed is None:
                result = engine.evaluate(test, known, protocol, seed, reading)
            else:
                raise InputError("--candidates applies only to --protocol ranking.")
            if report is not None:
                worst = result.mistaken or engine.facts.claims(np.empty(0, int))
                reasons = _explaining.explain(engine, worst.take(slice(_MOST_EXPLAINED)))
                page = evaluation_page(result, self.summary, result.errors, reasons)
                write_text(Path(report), page)
        return result

    def density(self, facts: Source, **options: Unpack[Options]) -> pl.DataFrame:
        """Per `layer` and `arity` of SpaLoc: tuples `computed`, tuples `kept`, `density`."""
        if not isinstance(self.network, MachineRules) or self.network.kind != "spaloc":
            raise InputError("Only a spaloc model that was fitted with --labels has a density.")
        with self._on(facts, options) as engine:
            groundings = self.network.groundings(engine.facts)
        rows = [(*each[:2], each.computed, int(each.gates.count_nonzero())) for each in groundings]
        frame = pl.DataFrame(rows, ["layer", "arity", "computed", "kept"], orient="row")
        return frame.with_columns(
            density=pl.col("kept") / float(len(engine.facts.entities)) ** pl.col("arity")
        )

    def reading(self, options: ReadOptions | None) -> ReadOptions:
        """These options, knowing that a row with one of the model's relations is no header."""
        return expecting(options, self.schema.ids)

    def target_ids(self, target: str | Sequence[str] | None) -> list[int]:
        """The numbers of these targets in the model's schema; by default, of all."""
        names = [target] if isinstance(target, str) else target or self.targets
        for name in names if target else ():
            if problem := check_target(name, self.schema, self.targets):
                raise InputError(f"--target: {problem}")
        return sorted({self.schema.ids[name] for name in names})

    def _given(self, facts: Facts, engine: Engine) -> Facts:
        """The facts of the targets, in the engine's numbering. With labels, the engine has none."""
        return facts.only(self.targets).within(engine.facts) if self.labelled else engine.facts

    def _claims(self, source: Source, engine: Engine, options: Options) -> Claims:
        asked = Queries.read(source, self.reading(options.get("reading")), blanks=False)
        claims = asked.claims(engine.facts, self.targets)
        if isinstance(engine, Completing):
            engine.warn_of_kinds(claims)
        return claims

    def _runtime(self, options: Options) -> AbstractContextManager[Any]:
        return runtime(self.kind, self.parts[self.kind].settings, **options)

    @contextmanager
    def _on(self, source: Source, options: Options) -> Iterator[Engine]:
        """The model bound to these facts. The last binding is kept, with what it has cached."""
        with self._runtime(options) as device:
            facts = read_facts(source, self.reading(options.get("reading")))
            if self.network:
                self.network.to(device).eval()
            if self._bound is None or self._bound[0]() is not facts:
                self._bound = weakref.ref(facts), self._bind(self._align(facts))
            yield self._bound[1]

    def _bind(self, graph: Facts) -> Engine:
        network, verdict = self.network, self.summary.get("verdict", "learned")
        if verdict != "learned":
            log.warning(f"When this model was fitted: {VERDICTS[verdict]}")
        if isinstance(network, RuleNetwork):
            return Deriving(
                network, graph, dict(zip(self.target_ids(None), self.odds, strict=True))
            )
        constraints, share = Constraints(graph, self.census), self.summary["missing_share"]
        assumed = missing = share / (1 - share)
        if self.census:
            missing = self.census.missing_per_fact(constraints.census, self.target_ids(None), share)
        odds = [each.shifted(math.log(missing / assumed)) for each in self.odds]
        # A model of format 1 has no census, and its odds were fitted to logits as they come.
        respected = constraints if self.census else None
        scorer: Scorer
        if isinstance(network, SubgraphScorer):
            scorer = SubgraphRanker(network, graph, odds[0], respected)
        else:
            ranker: Any = network and NetworkRanker(network, graph)
            ranker = self.blend.ranker(graph, ranker) if self.blend else ranker
            odds = odds if isinstance(ranker, BlendRanker) else odds[:1]
            scorer = Calibrated(ranker, odds, missing, respected)
        return Completing(scorer, self.targets, constraints, missing)

    def _align(self, facts: Facts) -> Facts:
        graph = facts.aligned(self.schema)
        unseen = [name for name in facts.schema.names if name not in graph.schema.ids]
        listed = ", ".join(map(repr, unseen[:5])) + ", ..." * (len(unseen) > 5)
        if not len(graph):
            raise InputError(f"The model knows none of the relations in these facts: {listed}.")
        if len(graph) < len(facts):
            log.warning(
                f"Left out {counted(len(facts) - len(graph), 'fact')} of "
                f"{counted(len(unseen), 'relation')} that the model never saw: {listed}."
            )
        return without_labelled(graph, self.targets) if self.labelled else graph


def without_labelled(facts: Facts, targets: Iterable[str]) -> Facts:
    """Facts of a labelled relation are never inputs."""
    inputs = facts.only(set(facts.schema.names) - set(targets))
    if not len(inputs):
        raise InputError(
            "All facts are of the labelled relations, so there is nothing to derive them from."
        )
    if len(inputs) < len(facts):
        log.warning(
            f"Not used as inputs: {counted(len(facts) - len(inputs), 'fact')} of the targets."
        )
    return inputs
