"""Training `AnchoredRules`: given the first arguments of a true tuple, find the next."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...kernels import number_rows
from ...stopping import check_time
from ...store import ABSENT, EncodedQueries, Facts, Lookup, Schema, query_keys
from ...training import Examples, ProcessGroup
from .network import AnchoredRules
from .predict_rules import answer_mask

# While gates are open, a query near a hub reaches most of the graph. Shutting them takes a number
# of steps, whatever their size, so the batch shrinks until it reaches about _STEP_REACHES entities.
_BATCH, _LEAST_BATCH, _STEP_REACHES = 48, 8, 100_000
_TRAFFIC_WEIGHT = 0.004  # the loss of a message; small, so that a needed path is worth its cost
_MOST_PRESSURE = 1.5  # multiplies that weight; without a limit it would shut needed gates too
_SHIFT = 2  # gates are shifted at random by up to this, so that they end wide open or shut tight
_HARD_LOSS = 0.3  # a query with such a loss, a probability under 0.75, is asked again
_WRONG_LOSS = 1.5  # and with this, a probability under 0.25, it labelled as wrong
_MOST_VALIDATED = 2000  # first arguments; it bounds the time of a validation on a large graph
_MOST_REACHED = 1 << 22  # entities over their queries, which does so near a hub: a few seconds
_COST_LINKS = 1 << 21  # bounds the summed budgets of the queries that measure a network's cost


class RuleTask:
    """A quarter of each batch has no true answer, and up to a third went wrong in the last one."""

    metric = "F1"

    def __init__(
        self, examples: Examples, rng: np.random.Generator, processes: ProcessGroup
    ) -> None:
        self.examples, self.rng, self.processes = examples, rng, processes
        facts, labels, schema = examples.facts, examples.labels, examples.facts.schema
        true, self._true = _prefixes(labels.true, examples.training, every=True)
        complete = np.setdiff1d(examples.targets, labels.partial_ids).astype(int)
        first = np.flatnonzero(examples.training)
        arguments = np.full((len(first) * len(complete), schema.max_arity), ABSENT, "i4")
        arguments[:, 0] = np.tile(first, len(complete))
        slots = (schema.first_slot + (schema.arity > 1))[complete]
        unanswered = EncodedQueries(np.repeat(slots, len(first)), arguments)
        others = [unanswered.take(self._true[_keys(schema, unanswered)].sizes == 0)]
        self._false = None
        if labels.false is not None:
            refuted, self._false = _prefixes(labels.false, examples.training, every=False)
            others.append(refuted)
        self._queries = EncodedQueries(*map(np.concatenate, zip(true, *others, strict=True)))
        self._complete = np.isin(schema.slot_relation, complete)  # by slot
        self._answered, self._facts = len(true.slot), facts
        # On a large graph a sample validates. Some of it has true tuples, however rare they are.
        held = examples.order[examples.choosing.first[examples.order]]
        answered = held[np.isin(held, labels.true.claims().arguments[:, 0])]
        sample = np.zeros_like(examples.training)
        sample[np.append(held[:_MOST_VALIDATED], answered[: _MOST_VALIDATED // 10])] = True
        self._validation = examples.choosing._replace(first=sample)
        self.state: dict[str, Any] = {"hard": [], "pressure": 0.0, "opening": 0.0, "batch": _BATCH}

    def loss(self, network: AnchoredRules) -> Tensor:
        batch = max(self.state["batch"], self.processes.size)
        hard = self.rng.permutation(np.array(self.state["hard"], np.int64))[: batch // 3]
        count = len(self._queries.slot)
        others = self.rng.integers(self._answered % count, count, size=batch // 4)
        answered = self.rng.integers(self._answered, size=batch - len(hard) - len(others))
        chosen = np.concatenate([hard, answered, others])
        local = chosen[self.processes.share(len(chosen))]
        queries = self._queries.take(local)
        shift = self.state["opening"] + self.rng.uniform(-_SHIFT, _SHIFT)
        scored = network(self._facts, queries, shift)
        query, labelled = answer_mask(self._facts.schema, queries, scored)
        keys = _keys(self._facts.schema, queries)

        def listed(lookup: Lookup) -> np.ndarray:
            return lookup[keys].contains(query, scored.entity)

        true = listed(self._true)
        if self._false is not None:
            labelled &= true | listed(self._false) | self._complete[queries.slot[query]]
        logit = scored.logit[torch.tensor(labelled)]
        label = torch.tensor(true[labelled]).to(logit)
        losses = binary_cross_entropy_with_logits(logit, label, reduction="none")
        lost = np.bincount(query, true, len(local)) < self._true[keys].sizes
        worst = np.zeros(len(local), np.float32)
        np.maximum.at(worst, query[labelled], losses.detach().cpu().numpy())
        lost, worst = self.processes.joined(lost), self.processes.joined(worst)
        self.state["hard"] = np.unique(chosen[lost | (worst > _HARD_LOSS)]).tolist()
        reach = max(1, self.processes.joined(np.diff(scored.pointers)).mean())
        self.state["batch"] = int(np.clip(_STEP_REACHES / reach, _LEAST_BATCH, _BATCH))
        wrong = (lost | (worst > _WRONG_LOSS))[len(hard) :].mean()
        weight = self._traffic_weight(wrong, bool(lost.any()))
        return (losses.sum() + weight * scored.traffic.sum()) / len(chosen)

    def _traffic_weight(self, wrong: float, lost: bool) -> float:
        """Press gates shut while under a tenth of the queries go wrong, and else let go.

        A shut gate has no gradient, so while a true answer is out of reach (`lost`), `opening` is
        added to all gates. Both back off fast and tighten slowly, as a lost path stops learning
        and a needless one only costs time.
        """
        opening = float(np.clip(self.state["opening"] + (0.5 if lost else -0.1), 0, 8))
        pressure, holds = self.state["pressure"], wrong < 0.1 and not opening
        pressure = min(pressure + 0.03, _MOST_PRESSURE) if holds else 0.9 * pressure
        self.state.update(opening=opening, pressure=pressure)
        return _TRAFFIC_WEIGHT * (pressure - 0.1 * max(0, opening - 1))

    def validate(self, network: AnchoredRules) -> tuple[float, float]:
        """F1 at the best threshold, which shows progress before any tuple reaches 0.5.

        Of networks with equal F1, the one that sends the fewest messages is the best.
        """
        deriver = network.part().bind(self._facts, network.network.mix.device.type)
        (judged,) = self.examples.judge(deriver, [self._validation], _MOST_REACHED)
        check_time()  # else the sample may have been cut down to nothing
        count = int(np.clip(_COST_LINKS // deriver.runner.budget.links, 1, 256))
        sample = self._queries.take(slice(0, self._answered, self._answered // count + 1))
        runs = deriver.runner.run(deriver.network, self._facts, sample)
        traffic = np.concatenate([scored.traffic for _, scored in runs])
        return float(np.mean([target.best_f1() for target in judged])), float(traffic.mean())


def _prefixes(labelled: Facts, first: np.ndarray, *, every: bool) -> tuple[EncodedQueries, Lookup]:
    """The distinct queries that these tuples give rise to, and the entities that answer them.

    A query asks for the last argument or, with `every`, for any after the first.
    """
    schema, claims = labelled.schema, labelled.claims()
    _, queries = claims.take(first[claims.arguments[:, 0]]).queries(schema)
    position = schema.slot_position[queries.slot]
    last = position + 1 == schema.slot_arity[queries.slot]
    kept = last | (every & (position > 0))
    queries, position = queries.take(kept), position[kept]
    answers = queries.answers(schema)
    queries.arguments[np.arange(schema.max_arity) >= np.maximum(position, 1)[:, None]] = ABSENT
    keys = _keys(schema, queries)
    _, distinct, query = np.unique(keys, return_index=True, return_inverse=True)
    query, answers = number_rows(np.column_stack([query, answers]))[0].T
    ascending = np.argsort(answers, kind="stable")
    return queries.take(distinct), Lookup(keys[distinct[query[ascending]]], answers[ascending])


def _keys(schema: Schema, queries: EncodedQueries) -> np.ndarray:
    """Unlike `query_keys`, these tell apart the queries of a unary target."""
    return query_keys(schema, *queries) + queries.arguments[:, 0].astype(np.uint64)
