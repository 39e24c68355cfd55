"""Two small models, written as a package outside factfill would write them.

`register_model(SPECTRAL)` makes the first available as `model="spectral"`. An installed package
names it in the entry points `factfill.models` instead.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from factfill import InputError
from factfill.inference import DensePart, Deriver, Part
from factfill.models import Learner, ModelKind
from factfill.settings import Settings, setting
from factfill.store import Claims
from factfill.training import PartFit, Trained, TrainingResult, fit_best_of, fit_dense_part


def links(facts, relations):
    """A matrix with a 1 at [x, y] if one of these relations has the fact (x, y)."""
    if set(facts.schema.arities) != {2}:
        raise InputError("This model takes only relations of two arguments.")
    relation, pairs = facts.claims()
    matrix = np.zeros((len(facts.entities),) * 2, np.float32)
    matrix[*pairs[np.isin(relation, relations)].T] = 1
    return matrix


# Without labels: each entity gets a vector, and entities with like vectors answer each other.


@dataclass(frozen=True)
class SpectralSettings(Settings):
    dimensions: int = setting(8, "The length of each entity's vector.", low=1, high=100)


class SpectralPart(DensePart):
    def logits(self, prepared, queries):
        asked = self.schema.slot_position[queries.slot]  # 0 for r(?, y), and 1 for r(x, ?)
        given = queries.arguments[np.arange(len(asked)), 1 - asked]
        return self.arrays["vectors"][given] @ self.arrays["vectors"].T


def fit_spectral(request, split):
    dimensions = SpectralSettings.pick(request.settings).dimensions
    matrix = links(split.graph, request.relations)  # `split.graph` lacks the held-out facts
    vectors = np.linalg.eigh(matrix + matrix.T)[1][:, -dimensions:]
    part = SpectralPart(
        "spectral", split.graph.schema, {"dimensions": dimensions}, {"vectors": vectors}
    )
    return fit_dense_part(request, split, lambda split, deadline: PartFit(part))


SPECTRAL = ModelKind(
    "spectral", Learner(fit=fit_spectral, load=SpectralPart, settings=(SpectralSettings,))
)


# With labels: each target is derived by the rules `target(X, Z) :- a(X, Y), b(Y, Z)` that fit best.


@dataclass(frozen=True)
class ChainSettings(Settings):
    chains: int = setting(4, "The most rules for one target.", low=1, high=100)


class ChainPart(Part):
    """Each row of its array `rules` has three relations: the target, a and b."""

    def bind(self, facts, device="cpu"):
        return ChainDeriver(self.arrays["rules"], facts)


class ChainDeriver(Deriver):
    def __init__(self, rules, facts):
        self.rules, self.facts = rules, facts

    def derive(self, targets, first, lowest, wanted=None):
        for target in targets:
            chains = (chain(self.facts, a, b) for head, a, b in self.rules if head == target)
            logit = 5.0 * np.any(list(chains), axis=0)[first]
            x, z = np.nonzero(logit > max(lowest, 0))
            pairs = np.column_stack([first[x], z]).astype(np.int32)
            yield Claims(np.full(len(pairs), target, np.int32), pairs), logit[x, z]


def chain(facts, a, b):
    return links(facts, [a]) @ links(facts, [b]) > 0


def train_chains(request, examples):
    facts, chains = examples.facts, ChainSettings.pick(request.settings).chains
    bodies, rules = list(product(np.unique(facts.relation), repeat=2)), []
    for target in examples.targets:
        gain = 2 * links(examples.labels.true, [target]) - 1  # 1 for a true pair, else -1
        gains = [(gain * chain(facts, *body))[examples.training].sum() for body in bodies]
        rules += [(target, *bodies[best]) for best in np.argsort(gains)[-chains:]]
    part = ChainPart("chains", facts.schema, {"chains": chains}, {"rules": np.array(rules)})
    return Trained(part, TrainingResult())


def fit_chains(request, examples):
    return fit_best_of(examples, [(train_chains, request)])


CHAINS = ModelKind(
    "chains", with_labels=Learner(fit=fit_chains, load=ChainPart, settings=(ChainSettings,))
)
