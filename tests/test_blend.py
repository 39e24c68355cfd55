"""The default model's parts: when they are kept, when they apply, and what probabilities mean."""

import numpy as np
import pytest
import torch
from sklearn.calibration import calibration_curve
from support import changed, clubs, command, facts_of, random_rows, relatives, write_triples

import factfill
from factfill.evaluation import calibration_error
from factfill.models.analogies.predict import AnalogyPart
from factfill.store import EncodedQueries, Fingerprint, hold_out
from factfill.training._blending import BlendSample

GIVEN, MISSING = clubs(0)


@pytest.fixture(scope="module")
def blend():
    """One layer cannot see who is in a club with whom, so the factors have to help."""
    return factfill.fit(GIVEN, steps=100, depth=1, quiet=True)


def test_factors_are_kept_where_they_help(blend):
    assert list(blend.parts) == ["anchored", "factors"]
    alone = changed(blend, blend=None).evaluate(GIVEN, MISSING)["mrr"]
    assert blend.evaluate(GIVEN, MISSING)["mrr"] > alone + 0.1


def test_they_drop_out_on_another_graph_with_the_same_names(blend):
    other, missing = clubs(1)
    assert other.entities.equals(GIVEN.entities)
    assert blend.score(other, missing).equals(changed(blend, blend=None).score(other, missing))


def test_they_drop_out_for_new_entities_and_for_given_facts(blend):
    grown, alone = facts_of([*GIVEN, ("likes", "new", "m1")]), changed(blend, blend=None)
    for verb in (
        lambda model: model.predict(grown, "likes(new, ?)", top=99).sort("entity"),
        lambda model: model.score(grown, suspicious=True).sort("arguments"),
    ):
        np.testing.assert_allclose(
            *(verb(each)["probability"] for each in (blend, alone)), rtol=1e-3
        )
    unconstrained = (changed(each, statistics=None) for each in (blend, alone))
    mixed, plain = (each.predict(grown, "likes(m0, ?)", top=99) for each in unconstrained)
    assert mixed["entity"].to_list() != plain["entity"].to_list()
    shares = (each.filter(entity="new")["score"].item() for each in (mixed, plain))
    assert next(shares) == pytest.approx(next(shares), abs=1e-4)


def test_a_fingerprint_follows_facts_and_not_their_numbering():
    facts = relatives(300, seed=0)
    mark, ids = Fingerprint.of(facts), np.arange(len(facts))
    assert mark.share_in(facts_of([("aa", "0", "1", "2"), *facts])) == 1
    assert mark.share_in(facts.subset(ids % 5 > 0)) == pytest.approx(0.8, abs=0.06)
    assert mark.share_in(relatives(300, seed=1)) < 0.05


def test_they_stay_when_some_facts_and_entities_are_gone_and_leave_with_a_warning(blend, caplog):
    rows, test = (
        [row for row in GIVEN if "m7" not in row],
        facts_of([x for x in MISSING if "m7" not in x]),
    )
    fewer = facts_of([row for i, row in enumerate(rows) if i % 8])
    alone = changed(blend, blend=None).evaluate(fewer, test, known=GIVEN)["mrr"]
    assert (
        blend.evaluate(fewer, test, known=GIVEN)["mrr"] > alone + 0.1
        and "left out" not in caplog.text
    )
    blend.score(facts_of(rows[::3]), suspicious=True)
    assert [each.levelname for each in caplog.records if "left out" in each.message] == ["WARNING"]


def test_fit_says_when_a_model_can_reveal_facts(tmp_path):
    write_triples(tmp_path / "facts.tsv", GIVEN)
    fit = "fit", tmp_path / "facts.tsv", "-o", tmp_path / "m", "--steps", 60, "--depth", 1
    for options, tied in (([], True), (["--inductive"], False)):
        run = command(*fit, *options)
        assert ("can reveal facts" in run.err) == tied == ("Chose anchored + factors" in run.err)


def test_weights_are_recovered_and_noise_is_dropped():
    rng, count, size = np.random.default_rng(0), 1500, 12
    parts = rng.normal(size=(count, size, 3)) * [1, 0.1, 1]
    right = (parts @ [0.7, 15, 0] + rng.gumbel(size=(count, size))).argmax(axis=1)
    margins = (parts - parts[np.arange(count), right][:, None])[np.arange(size) != right[:, None]]
    query = torch.arange(count).repeat_interleave(size - 1)
    weights = BlendSample(
        torch.zeros(count), [], torch.tensor(margins), query, torch.zeros(len(query))
    ).select()
    assert weights == pytest.approx({0: 0.7, 1: 15}, rel=0.12)


def test_calibration_error_matches_scikit_learn():
    rng = np.random.default_rng(0)
    probability = rng.random(500)
    right = rng.random(500) < probability**2
    shares, means = calibration_curve(right, probability, n_bins=10, strategy="uniform")
    expected = np.abs(shares - means) @ np.histogram(probability, 10, (0, 1))[0] / 500
    assert calibration_error(probability, right) == pytest.approx(expected)


def test_good_turing_knows_that_nobody_has_two_fathers():
    facts = relatives(400, seed=0)
    slots = facts.schema.first_slot[[facts.schema.ids[r] for r in ("father", "grandparent")]] + 1
    father, grandparent = facts.good_turing.rates(slots, np.array([1, 3]))[0]
    assert father < 0.05 and grandparent > 4


def test_probabilities_come_true_on_a_graph_with_a_known_share_withheld():
    whole = relatives(400, seed=5)
    lost = hold_out(whole, np.arange(len(whole)), len(whole) // 5, np.random.default_rng(0))
    given, missing = whole.subset(~lost), whole.subset(lost)
    model = factfill.fit(given, steps=200, missing_share=0.2, threads=2, quiet=True)
    inferred = set(factfill.read(model.infer(given, min_probability=0.8)))
    assert len(inferred & set(missing)) > max(0.75 * len(inferred), 0.4 * len(missing))

    queries = [(x, r, "?") for r, x, _ in missing] + [("?", r, y) for r, _, y in missing]
    top, true = model.predict(given, queries, top=1, keep_known=False), set(missing)
    right = [
        (r, *(best if name == "?" else name for name in (x, y))) in true
        for (x, r, y), best in zip(queries, top["entity"], strict=True)
    ]
    error = calibration_error(top["probability_if_missing"].to_numpy(), np.array(right))
    assert error < 0.05 > model.evaluate(given, missing)["calibration_error"]


def test_weights_vary_by_slot_only_where_the_slots_differ():
    rng, count, size = np.random.default_rng(0), 1200, 8
    slot, parts = np.arange(count) // 400, rng.normal(size=(count, size, 2))
    query = torch.arange(count).repeat_interleave(size - 1)
    for true in (np.array([[1.0, 1]] * 3), np.array([[2, 0.5], [1, 1], [0.5, 2]])):
        right = ((parts * true[slot, None]).sum(2) + rng.gumbel(size=(count, size))).argmax(axis=1)
        margins = (parts - parts[np.arange(count), right][:, None])[
            np.arange(size) != right[:, None]
        ]
        sample = BlendSample(
            torch.tensor(slot), [], torch.tensor(margins), query, torch.zeros(len(query))
        )
        found = np.column_stack(list(sample.by_slot(sample.select(), 3).values()))
        np.testing.assert_allclose(found, true, rtol=0.3)
        assert (np.ptp(found[:, 0]) == 0) == (np.ptp(true) == 0)


def test_analogies_match_their_sums():
    facts = facts_of(random_rows(0, arities=(3, 2), entities=7, count=150))
    rows = [tuple(row) for row in facts.claims(np.flatnonzero(facts.relation == 0)).arguments]

    def answers(row, at):
        return {r[at] for r in rows if r[:at] + r[at + 1 :] == row[:at] + row[at + 1 :]}

    def rarity(entity, at):
        return max(1, sum(r[at] == entity for r in rows)) ** -0.5

    asked, expected = rows[5], np.zeros((2, len(facts.entities)))
    for row in rows:
        shared = answers(row, 1) & answers(asked, 1)
        expected[0, row[1]] += sum(rarity(e, 1) for e in shared) ** 2 / len(answers(row, 1))
        for at in (0, 2):
            if asked[at] in answers(row, at):
                likeness = rarity(row[at], at) * rarity(asked[at], at) / len(answers(row, at))
                swapped = (*asked[:at], row[at], *asked[at + 1 :])
                expected[1, list(answers(swapped, 1))] += likeness
    queries = EncodedQueries(np.array([1, 3]), np.array([asked, (0, 1, -1)]))
    found = AnalogyPart("analogies", facts.schema, {}, {}).bind(facts).matrix(queries)
    np.testing.assert_allclose(found[0], np.log1p(100 * expected).sum(0), rtol=1e-5)
    assert not found[1].any()
