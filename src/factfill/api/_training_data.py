"""Reading what `fit` learns from, in one numbering."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..attributes import evidence_of, with_classes_as_facts, with_evidence
from ..engines import Predictor, UniversalPredictor, with_helpful_evidence, without_labelled
from ..errors import InputError, suggest
from ..io import ReadOptions, Source, expecting, read_facts, read_labels, with_attributes
from ..options import option
from ..progress import counted, log
from ..store import Facts, Labels, Schema
from ..training import Examples, FitRequest, ValidationSplit
from ._shipped import shipped


class TrainingData(NamedTuple):
    facts: Facts
    targets: list[str]
    labels: Labels | None
    valid: Any  # Labels if there are `labels`, and else Facts; or None

    def divide(self, request: FitRequest, missing_share: float) -> Examples | ValidationSplit:
        """Hold out what the learner is to be validated on."""
        if self.labels is None:
            return ValidationSplit.of(request, self.valid, missing_share)
        targets = request.relations.tolist()
        return Examples.divide(self.facts, self.labels, targets, self.valid, request.rng)


def read_training_data(
    facts: Source,
    attributes: Source,
    labels: Source,
    valid: Source,
    target: str | Sequence[str] | None,
    previous: Predictor | None,
    reading: ReadOptions | None,
) -> TrainingData:
    """The facts get a schema that also has the labelled relations, and those of `previous`."""
    facts = with_attributes(read_facts(facts, reading), attributes, reading)
    named = [target] if isinstance(target, str) else target or ()
    facts = with_classes_as_facts(facts, named if labels is None else ())
    reading = expecting(reading, facts.schema.ids)
    if previous and not isinstance(previous, UniversalPredictor):
        facts = previous.graph_for(facts)
    elif labels is None:
        targets = _choose_targets(target, facts, previous)
        facts = with_helpful_evidence(facts, shipped()[0].network, targets)
    else:
        facts = with_evidence(
            facts, (x for name in facts.attributes for x in evidence_of(facts, name))
        )
    schemas = [facts.schema, *([previous.schema] if previous else [])]
    if labels is None:
        targets, schema = _choose_targets(target, facts, previous), Schema.union(schemas)
        valid = _validation(valid, targets, schema, reading)
        return TrainingData(facts.aligned(schema), targets, None, valid)
    labels = read_labels(labels, reading)
    targets = _choose_targets(target, labels.true, previous)
    schema = Schema.union([*schemas, labels.true.schema.only(targets)])
    facts = without_labelled(facts.aligned(schema), targets)
    return TrainingData(
        facts, targets, *_labelled_data(facts, labels.only(targets), valid, targets, reading)
    )


def _choose_targets(
    target: str | Sequence[str] | None, source: Facts, previous: Predictor | None
) -> list[str]:
    """The relations to train on. A model that was fitted with `target` keeps to its targets."""
    present = dict.fromkeys(
        compress(source.schema.names, source.sizes * ~source.schema.is_evidence)
    )
    if target is None and previous and len(previous.targets) < len(previous.schema.real_names):
        target = [name for name in previous.targets if name in present] or previous.targets
    names = [target] if isinstance(target, str) else target or list(present)
    for name in names:
        if name not in present:
            raise InputError(
                f"{option('target')}: there are no facts of {name!r} to learn from."
                + suggest(name, present)
            )
    return sorted(set(names))


def _validation(
    valid: Source, targets: list[str], schema: Schema, reading: ReadOptions | None
) -> Facts | None:
    if valid is None:
        return None
    facts = read_facts(valid, reading).only(targets).aligned(schema)
    if not len(facts):
        raise InputError(f"{option('valid')} has no facts of the relations to be learned.")
    return facts


def _labelled_data(
    facts: Facts, given: Labels, valid: Source, targets: list[str], reading: ReadOptions | None
) -> tuple[Labels, Labels | None]:
    """The labels, and those of `valid`, in the graph's numbering."""
    labels, further, held = given.within(facts), None, np.empty(0, int)
    if lost := len(given.true) - len(labels.true):
        log.warning(f"Left out {counted(lost, 'true label')} about entities that have no facts.")
    if valid is not None:
        further = read_labels(valid, reading).only(targets).within(facts)
        if not len(further.true):
            raise InputError(
                f"{option('valid')} has no true label of the targets about entities in the facts."
            )
        further.refuse_stray_false(option("valid"))
        held = further.first_arguments()
    for name in targets:
        if np.isin(labels.true.only([name]).claims().arguments[:, 0], held).all():
            raise InputError(
                f"No true label of {name!r} is left to learn from. Each needs entities that are "
                f"in the facts, and a first argument that {option('valid')} is not about. "
                "If an argument names a class, give each class a relation: harmful(x) for "
                "kind(x, harmful)."
            )
    labels.refuse_stray_false(option("labels"))
    for name in sorted(labels.partial):
        log.info(f"Some labels of {name!r} are false, so only its listed tuples count.")
    return labels, further
