"""Learning a program: search on a sample, check on all labels, and add the mistakes to it."""

import math
import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...datalog import Atom, Clause, as_claims, holds
from ...kernels import number_rows
from ...progress import counted, log
from ...stopping import OutOfTime
from ...store import ABSENT
from ...training import (
    Examples,
    Final,
    FitRequest,
    Fitted,
    Trained,
    TrainingResult,
    fit_best_of,
    one_fact,
)
from ._labels import Record, Sample, TargetLabels
from ._language import Language
from ._search import CONVINCING, Search
from ._selection import Pool
from ._tables import BindingTable
from .predict import ProgramPart

_MOST_ROUNDS, _PATIENCE = 8, 2  # of searching; and in a row, without a better program
_PROGRESS = 0.02  # a description that is shorter by less does not count as better there
_MISTAKES = 80, 200  # true and false ones that a round adds; more would let noise fill the sample
_PROOF = 10.0  # bits saved; random labels give that less than once in 2^10 times
_STEPS, _STEPS_PER_TRUE = 3e6, 100  # to run a candidate; a fixpoint that needs more is running wild
_CHECKING_GRACE = 0.3  # seconds past the limit, as a program without a record cannot be used


class _Learned(NamedTuple):
    """The program of one target."""

    bits: dict[Clause, float]  # in the program's order
    record: Record

    @staticmethod
    def of(labels: TargetLabels, bits: dict[Clause, float]) -> "_Learned | None":
        return (record := labels.record(list(bits))) and _Learned(bits, record)

    @staticmethod
    def empty(labels: TargetLabels) -> "_Learned":
        return _Learned({}, labels.empty_record)

    @property
    def cost(self) -> float:
        return self.record.counts.cost(math.fsum(self.bits.values()))

    @property
    def proven(self) -> bool:
        """Whether it is beyond chance, and more right than wrong."""
        counts = self.record.counts
        return self.saved >= _PROOF and counts.hits > counts.false_alarms

    @property
    def saved(self) -> float:
        """Bits, against listing the labels. The program counts in full here."""
        counts = self.record.counts
        return counts.bits_unaided - counts.bits - math.fsum(self.bits.values())


def fit(request: FitRequest, examples: Examples) -> Fitted:
    return fit_best_of(examples, [(train_program, request)])


def train_program(request: FitRequest, examples: Examples) -> Trained:
    """The programs to be judged see only the training labels. The final ones see all."""
    rng, result = np.random.default_rng(request.rng.integers(1 << 62)), TrainingResult()
    tried, final, given = [], [], _bits_of(request.start)
    for i, target in enumerate(examples.targets):
        part, whole = (
            TargetLabels(
                examples.facts, examples.labels, target, examples.choosing.tallies[i], x, rng
            )
            for x in (examples.training, examples.usable)
        )
        rounds = 1 + (len(whole.listed) > len(part.listed))
        seconds = request.budget.seconds_left / (len(examples.targets) - i) / rounds
        earlier = {clause: bits for clause, bits in given.items() if clause.head.relation == target}
        learned, start = [], earlier
        for labels in (part, whole)[:rounds]:
            limited = request.limited(deadline=time.monotonic() + seconds)
            learned.append(_learn(limited, labels, start, result, trusted=start == earlier))
            start = learned[-1].bits
        tried.append(learned[0] if learned[-1].bits else learned[-1])
        final.append(learned[-1])
        _report(examples.facts.schema.names[target], final[-1], whole.false is None)
    proven = [learned.proven for learned in final]
    exact = not any(learned.record.counts.errors for learned in final)
    if [[*learned.bits] for learned in tried] != [[*learned.bits] for learned in final]:
        log.info(
            "The validation figure is that of another program, learned without the held-out labels."
        )
    return Trained(_part(request, tried), result, final=Final(_part(request, final), proven, exact))


def _bits_of(start: object) -> dict[Clause, float]:
    if not isinstance(start, ProgramPart):
        return {}
    return dict(zip(start.clauses, start.arrays["bits"].tolist(), strict=True))


def _learn(
    request: FitRequest,
    labels: TargetLabels,
    start: dict[Clause, float],
    result: TrainingResult,
    *,
    trusted: bool,
) -> _Learned:
    """The clauses to `start` from are kept, unless the search finds shorter ones for the labels.

    `trusted` ones come from other labels, which these may be too few to overrule. They are kept if
    they make no error.
    """
    best, latest = _Learned.empty(labels), None
    with suppress(OutOfTime), request.budget.enforced(_CHECKING_GRACE):
        latest = _Learned.of(labels, start) if start else None
    if trusted and latest and not latest.record.counts.errors:
        return latest
    best = min(best, latest or best, key=lambda learned: learned.cost)
    if not best.record.counts.errors and (best.record.by_clause[:, 1] >= CONVINCING).all():
        return best
    given = labels.graph, labels.target, labels.listed
    language = Language(*given, constants=not request.inductive)
    best = _search(request, labels, language, best, latest, result)
    if best.record.counts.errors and not best.proven and language.has_unlike_numbers:
        language = Language(*given, constants=not request.inductive, typed=False)
        best = _search(request, labels, language, best, None, result)
    return best


def _search(
    request: FitRequest,
    labels: TargetLabels,
    language: Language,
    best: _Learned,
    latest: _Learned | None,
    result: TrainingResult,
) -> _Learned:
    """Each round adds the mistakes of the `latest` program to the sample."""
    graph, sample, stale = language.graph, labels.sample(), 0
    for _ in range(_MOST_ROUNDS):
        sample = _with_mistakes(labels, sample, latest) if latest else sample
        tuples, true = np.vstack(sample), np.arange(sum(map(len, sample))) < len(sample[0])
        pool = Pool(labels.facts, tuples, true, _STEPS + _STEPS_PER_TRUE * len(labels.true))
        own, search = graph.find(as_claims(graph, labels.target, tuples)), Search(pool)
        with suppress(OutOfTime), request.budget.enforced():
            search.run(
                BindingTable.of(language, tuples, true, own), [best.bits, (latest or best).bits]
            )
        latest, stale, result.steps = None, stale + 1, result.steps + 1
        with suppress(OutOfTime), request.budget.enforced(_CHECKING_GRACE):
            latest = _Learned.of(labels, pool.program(search.best))
        if latest and latest.cost < best.cost:
            best, stale = latest, stale * (latest.cost > (1 - _PROGRESS) * best.cost)
        if request.budget.interrupted or request.budget.seconds_left <= 0:
            result.stop = "time"
            break
        unseen = latest and latest.record.counts.errors > pool.counts(search.best).errors
        if not unseen or stale == _PATIENCE:
            break
    return best


def _with_mistakes(labels: TargetLabels, sample: Sample, latest: _Learned) -> Sample:
    missed, wrong = map(labels.some, latest.record.mistakes, _MISTAKES)
    return number_rows(np.vstack([sample[0], missed]))[0], number_rows(
        np.vstack([sample[1], wrong])
    )[0]


def _part(request: FitRequest, programs: list[_Learned]) -> ProgramPart:
    """A clause's probability is Laplace's estimate from its record: (true + 1) / (all + 2)."""
    bits = {clause: size for learned in programs for clause, size in learned.bits.items()}
    wrong, right = np.vstack([learned.record.by_clause for learned in programs]).T
    logits = np.log((right + 1) / (wrong + 1))
    return ProgramPart.of(request.facts.schema, list(bits), logits, list(bits.values()))


def _report(name: str, learned: _Learned, closed: bool) -> None:
    counts = learned.record.counts
    if not learned.bits:
        log.warning(
            f"No program was found for {name!r}: no rule fits its labels better than chance."
        )
        return
    log.info(
        f"The program for {name!r} has {counted(len(learned.bits), 'clause')}. It derives "
        f"{counts.hits:,.0f} of {counted(int(counts.positives), 'true label')}, and "
        f"{counted(round(counts.false_alarms), 'false tuple')}."
    )
    if closed and counts.false_alarms > counts.hits:
        log.warning(
            f"Most of what the program derives is not listed for {name!r}, and so counts as false. "
            "If the labels are only examples of the true tuples, list some false ones too."
        )


def warm_up(request: FitRequest) -> None:
    graph, true = one_fact(), np.ones(1, bool)
    tuples = graph.claims().arguments
    table = BindingTable.of(
        Language(graph, 0, tuples, constants=True), tuples, true, np.full(1, ABSENT, np.int32)
    )
    Search(Pool(graph, tuples, true, _STEPS)).run(table)
    holds(graph, Atom(0, (0, 1)), tuples)
