"""What every kind of model promises. A new kind fails here until it has an entry."""

from functools import cache

import numpy as np
import polars as pl
import pytest
import torch
from support import clubs, facts_of

import factfill
from factfill import InputError
from factfill.models import model_kinds

SMALL = {"steps": 3, "width": 4, "depth": 2, "subgraph": 4, "batch": 8}
SETTINGS = {
    "auto": {"steps": 60},
    "anchored": {"steps": 5},
    "spaloc": SMALL,
    "nlm": SMALL,
    "additive": {"trials": 2},
    "rescal": {"trials": 2},
}
TIED_ALONE = "additive", "rescal"
GIVEN, MISSING = clubs(0)
QUERIES = [(x, r, "?") for r, x, _ in MISSING][::9] + [("?", r, y) for r, _, y in MISSING][::11]

pytestmark = pytest.mark.parametrize("kind", model_kinds())


def fit(kind, facts=GIVEN, **options):
    return factfill.fit(facts, model=kind, quiet=True, **{**SETTINGS[kind], **options})


fitted = cache(fit)


def results(model):
    return model.predict(GIVEN, QUERIES[:2], top=5), model.score(GIVEN, MISSING)


def same(first, second):
    return all(a.equals(b) for a, b in zip(results(first), results(second), strict=True))


def test_a_saved_model_loads_whole(kind, tmp_path):
    model = fitted(kind)
    model.save(tmp_path / "first")
    loaded = factfill.load(tmp_path / "first")
    assert same(model, loaded) and (repr(loaded), loaded.summary) == (repr(model), model.summary)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_the_seed_decides_the_model_and_inputs_stay_as_they_were(kind):
    frame = pl.DataFrame([(x, r, y) for r, x, y in GIVEN][::-1], orient="row")
    copy, arguments = frame.clone(), GIVEN.arguments.copy()
    states = torch.get_rng_state(), np.random.get_state()[1].copy()
    assert same(fitted(kind), fit(kind, frame))
    assert not same(fitted(kind), fit(kind, seed=1))
    assert frame.equals(copy) and (GIVEN.arguments == arguments).all()
    assert torch.equal(states[0], torch.get_rng_state())
    assert (states[1] == np.random.get_state()[1]).all()


def test_results_do_not_depend_on_the_batch(kind):
    model, claims, columns = (
        fitted(kind),
        [(x, r, y) for r, x, y in MISSING],
        ["score", "probability"],
    )
    together = model.score(GIVEN, claims).select(columns)[:6]
    alone = pl.concat(model.score(GIVEN, [claim]).select(columns) for claim in claims[:6])
    np.testing.assert_allclose(alone, together, rtol=1e-3, atol=1e-4)
    together = model.predict(GIVEN, QUERIES, top=3).select(columns)[-12:]
    alone = pl.concat(model.predict(GIVEN, [each], top=3).select(columns) for each in QUERIES[-2:])
    np.testing.assert_allclose(alone, together, rtol=1e-3, atol=1e-4)


def test_probabilities_follow_scores_and_infer_agrees(kind):
    model, names = fitted(kind), GIVEN.entities.to_list()
    answers = model.predict(GIVEN, QUERIES[:1], top=1000)
    assert answers["probability"].is_between(0, 1).all()
    assert (answers["probability"].diff().drop_nulls() <= 1e-12).all()
    scored = model.score(GIVEN, [(x, "likes", y) for x in names for y in names]).filter(known=False)
    assert scored.sort("score")["probability"].is_sorted()
    assert len(MISSING) / 4 < scored["probability"].sum() < len(MISSING) * 4
    levels = scored["probability"].unique().sort(descending=True)
    at = int(np.argmin(np.diff(levels[:30].log())))  # in a gap, where rounding cannot matter
    least = float(levels[at : at + 2].mean())
    likely = scored.filter(pl.col("probability") >= least)["arguments"].to_list()
    inferred = model.infer(GIVEN, target="likes", min_probability=least)["arguments"].to_list()
    assert sorted(inferred) == sorted(likely)


def test_an_option_that_cannot_be_honoured_is_an_error(kind):
    foreign = [{"rank": 4}, {"form": "two-step"}]
    if kind in TIED_ALONE:
        foreign = [
            {"depth": 3},
            {"steps": 5},
            {"inductive": True},
            {"labels": MISSING},
            {"device": "cuda"},
        ]
    for option in foreign:
        with pytest.raises(InputError, match=f"{next(iter(option))}.* does not apply"):
            fit(kind, **option)


def test_a_graph_of_new_entities(kind):
    model, other = fitted(kind), facts_of([(r, f"{x}'", f"{y}'") for r, x, y in GIVEN])
    if kind not in TIED_ALONE:
        assert len(model.predict(other, "likes(m0', ?)", top=3, keep_known=False)) == 3
        return
    for facts, query in ((other, "likes(m0', ?)"), (clubs(1)[0], "likes(m0, ?)")):
        with pytest.raises(InputError, match="not that graph"):
            model.predict(facts, query)
    with pytest.raises(InputError, match="is new to this"):
        model.predict([GIVEN, other], "likes(m0', ?)")
    assert model.evaluate([GIVEN, other], MISSING)["mrr"] > 0.5
