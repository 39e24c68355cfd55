"""Sparse operators against their dense definitions, and the layer against the paper's."""

from itertools import permutations, product

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from support import DEVICES

from factfill import InputError, logic
from factfill.kernels import kernel_threads
from factfill.kernels.spaloc import layer as relational
from factfill.logic import (
    Domain,
    LayerSettings,
    Orbits,
    RelationalLayer,
    SparseRelation,
    _layer,
    dense,
)
from factfill.models import NLM, MachineShape, SpaLoc, SpaLocShape
from factfill.store import Lists

WORLDS, SIZE = 2, 4
seeds = st.integers(0, 10_000)


def random_domain(rng):
    linked = np.triu(rng.random((WORLDS, SIZE, SIZE)) < 0.3, 1)
    linked |= linked.transpose(0, 2, 1)
    world, x, y = linked.nonzero()
    lists = Lists.grouped(WORLDS * SIZE, world * SIZE + x, world * SIZE + y)
    return Domain(np.full(WORLDS, SIZE), lists), linked


def all_rows(arity):
    return np.array(
        [
            (w, *(w * SIZE + x for x in t))
            for w in range(WORLDS)
            for t in product(range(SIZE), repeat=arity)
        ]
    )


def random_relation(rng, arity, channels=3, share=0.25):
    rows = all_rows(arity)
    rows = rng.permutation(rows[rng.random(len(rows)) < share])
    return SparseRelation(
        rows, torch.tensor(rng.normal(size=(len(rows), channels)), dtype=torch.float32)
    )


def to_dense(relation):
    tensor = torch.zeros(WORLDS, *[SIZE] * relation.arity, relation.values.shape[1])
    for (world, *entities), values in zip(relation.rows.tolist(), relation.values, strict=True):
        tensor[(world, *(entity % SIZE for entity in entities))] = values
    return tensor


def distinct(arity):
    return dense.distinct_tuples(torch.full((WORLDS,), SIZE), arity)


@given(seed=seeds, arity=st.integers(0, 3))
def test_operators_match_their_dense_definitions(seed, arity):
    rng = np.random.default_rng(seed)
    (domain, linked), relation, other = (
        random_domain(rng),
        *(random_relation(rng, arity) for _ in "ab"),
    )
    tensor = to_dense(relation)
    assert torch.equal(to_dense(logic.expand(relation, domain)), dense.expand(tensor, SIZE))
    assert torch.equal(to_dense(logic.permute(relation)), dense.permute(tensor))
    joined = torch.cat([tensor, to_dense(other)], -1)
    assert torch.equal(to_dense(logic.concatenate(relation, other)), joined)
    if arity:
        assert torch.equal(to_dense(logic.reduce(relation)), dense.reduce(tensor, distinct(arity)))

    expected = dense.expand(tensor, SIZE).clone()
    for world, *entities, new in product(range(WORLDS), *[range(SIZE)] * (arity + 1)):
        expected[(world, *entities, new)] *= any(linked[world, entity, new] for entity in entities)
    assert torch.equal(to_dense(logic.expand(relation, domain, "linked")), expected)


def test_dense_operators_match_loops():
    tensor = torch.randn(1, SIZE, SIZE, SIZE, 1, generator=torch.Generator().manual_seed(0))
    reduced, permuted = dense.reduce(tensor, distinct(3)[:1]), dense.permute(tensor)
    for x, y, z in permutations(range(SIZE), 3):
        assert reduced[0, x, y] == max(0, *(tensor[0, x, y, w] for w in set(range(SIZE)) - {x, y}))
        assert permuted[0, x, y, z].tolist() == [
            tensor[(0, *t)].item() for t in permutations((x, y, z))
        ]


@given(seed=seeds, arity=st.integers(0, 3), expansion=st.sampled_from(["all", "linked"]))
def test_factorised_layer_matches_the_papers(seed, arity, expansion):
    """With `linked`, the layer computes the same function, on the tuples that EXPAND links."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    domain, _ = random_domain(rng)
    given = [
        Orbits.gather(random_relation(rng, r)) if r >= 0 else None
        for r in (arity, arity + 1, arity - 1)
    ]
    own, higher, lower = (orbits and orbits.scatter() for orbits in given)
    layer = RelationalLayer(
        arity, (3, 3, 3 * (arity > 0)), LayerSettings(5, expansion, False, False, 0.05)
    )

    def joined(expansion):
        parts = [
            own,
            logic.reduce(higher),
            *([logic.expand(lower, domain, expansion)] if arity else []),
        ]
        return logic.permute(logic.concatenate(*parts))

    rows = joined(expansion).rows
    total = (joined("all").at(rows) @ layer.weight.flatten(0, 1) + layer.bias).sigmoid()
    literal = SparseRelation(rows, torch.cat([total[:, :-1] * total[:, -1:], total[:, -1:]], 1))
    expected = to_dense(literal) * distinct(arity)[..., None]
    torch.testing.assert_close(
        to_dense(layer(domain, *given)[0].scatter()), expected, atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("device", DEVICES)
@given(seed=seeds, arity=st.integers(0, 3), expansion=st.sampled_from(["all", "linked"]))
def test_a_plan_is_the_same_on_any_device(device, seed, arity, expansion):
    rng = np.random.default_rng(seed)
    domain, _ = random_domain(rng)
    sets = [
        Orbits.gather(random_relation(rng, max(r, 0))).sets for r in (arity, arity + 1, arity - 1)
    ]
    sets = [rows[:0] if rng.random() < 0.2 else rows for rows in sets]
    sets[2] = sets[2] if arity else sets[2][:0]
    additions = domain.additions(expansion, arity - 1)
    expected = relational.plan(*sets, *additions, relational.plan_size(*sets, *additions))
    found = relational.plan_reference(*(rows.to(device) for rows in sets), *additions)
    torch.testing.assert_close(found, expected, check_device=False)


def network_and_input(seed, **shape):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = SpaLoc({1: 3, 2: 3}, {1, 2, 3}, SpaLocShape(depth=3, width=4, **shape))
    with torch.no_grad():
        for unit in network.modules():
            if isinstance(unit, RelationalLayer):
                unit.weight[..., -1] *= 8  # so that many gates are shut, and some are fading
                unit.bias[-1] = -1
    return network, random_domain(rng)[0], {r: random_relation(rng, r, share=0.5) for r in (1, 2)}


@given(seed=seeds, expand=st.sampled_from(["all", "linked"]))
def test_pruned_inference_is_the_training_forward_pass(seed, expand):
    network, domain, inputs = network_and_input(seed, expand=expand, epsilon=0.2)
    training = network.train()(domain, inputs)
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(_layer, "_CHUNK", 100)
        inference = network.eval()(domain, inputs)
    assert any(layer.gates.count_nonzero() < layer.computed for layer in inference.groundings)
    for arity, relation in training.features.items():
        torch.testing.assert_close(to_dense(inference.features[arity]), to_dense(relation))


@pytest.mark.parametrize("device", [*DEVICES, "triton"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "shape", [{}, {"expand": "all"}, {"activation": "sigmoid", "gates": "multiplicative"}], ids=str
)
def test_fused_layers_match_their_reference(shape, seed, device, monkeypatch):
    monkeypatch.setattr(relational, "_PER_THREAD", 10)
    results, other = [], (torch.float64, device)
    for first in (True, False):
        if device == "triton" and not first:  # on a GPU, or else in Triton's interpreter
            pytest.importorskip("triton")
            other = torch.float32, DEVICES[-1]
            monkeypatch.setattr(relational, "suits_numba", lambda _: False)
            monkeypatch.setattr(relational, "suits_triton", lambda _: True)
        dtype, where = (torch.float32, "cpu") if first else other
        network, domain, inputs = network_and_input(seed, **shape)
        inputs = {r: SparseRelation(x.rows, x.values.to(where, dtype)) for r, x in inputs.items()}
        with kernel_threads(2):
            output = network.to(where, dtype)(domain, inputs)
            value = sum(relation.values.sin().sum() for relation in output.features.values())
            gradients = torch.autograd.grad(value, list(network.parameters()))
        results.append([tensor.cpu().float() for tensor in (value, *gradients)])
    torch.testing.assert_close(*results, atol=2e-3, rtol=2e-3)


def test_tuples_of_a_billion_entities_do_not_collide():
    big = 2**30
    rows = np.array(
        [[0, big, big + 1, big + 2, 5], [0, big, big + 1, big + 2, 6], [0, 0, big + 1, big + 2, 7]]
    )
    reduced = logic.reduce(SparseRelation(rows, torch.tensor([[1.0], [2.0], [3.0]])))
    assert reduced.rows.tolist() == rows[[0, 2], :-1].tolist()
    assert reduced.values.tolist() == [[2], [3]]


def test_sparsity_losses():
    gates = [torch.tensor([0.5, 0.5, 0, 0]), torch.tensor([0.1, 0])]
    losses = [logic.sparsity_loss(gates, 6, kind).item() for kind in ("hoyer", "l1", "l2")]
    assert losses == pytest.approx([(2 + 1) / 6, 1.1 / 6, 0.51 / 6])


@pytest.mark.parametrize(("kind", "shape"), [(SpaLoc, SpaLocShape), (NLM, MachineShape)])
def test_real_features_and_a_multi_class_target(kind, shape):
    """The class of an entity is the largest channel among the pairs that it heads."""
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), kind({2: 3}, {1}, shape(depth=2, breadth=2))
    head = torch.nn.Linear(network.channels, 3)
    optimiser = torch.optim.Adam([*network.parameters(), *head.parameters()], 0.02)
    right = []
    for _ in range(400):
        pairs = random_relation(rng, 2, share=1)
        classes = logic.reduce(pairs).at(all_rows(1)).argmax(1)
        logits = head(network(random_domain(rng)[0], {2: pairs}).features[1].at(all_rows(1)))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, classes).backward()
        optimiser.step()
        right.append((logits.argmax(1) == classes).float().mean())
    assert np.mean(right[-100:]) > 0.8


def test_what_cannot_fit_in_memory_is_refused():
    pair = {2: SparseRelation(np.array([[0, 0, 1]]), torch.ones(1, 1))}
    with pytest.raises(InputError, match=r"nlm on 5,000 entities.*model='spaloc'"):
        NLM({2: 1}, {2}, MachineShape())(Domain(np.array([5000]), Lists.shared(5000)), pair)
    with pytest.raises(InputError, match="expand='linked'"):
        network = SpaLoc({2: 1}, {2}, SpaLocShape(expand="all", width=1))
        network(Domain(np.array([200_000]), Lists.shared(200_000)), pair)
