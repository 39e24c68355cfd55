"""What every model promises. A new kind or learner fails here until it has an entry in CASES."""

import io
import pickle
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
import torch
from model_files.save import terms, tournaments
from support import clubs, command, facts_of
from toy_models import CHAINS, SPECTRAL

import factfill
from factfill import Facts, InputError
from factfill.datasets import family
from factfill.inference import FALSE
from factfill.io import format_query
from factfill.models import _registry, model_kinds, register_model
from factfill.store import hold_out


@contextmanager
def toys_registered():
    """Other test files see the registry without them."""
    model_kinds()  # installed plug-ins are registered once, and must outlast the block
    with mock.patch.dict(_registry._kinds):
        register_model(SPECTRAL)
        register_model(CHAINS)
        yield


@pytest.fixture(autouse=True)
def toys():
    with toys_registered():
        yield


@dataclass(frozen=True, eq=False)
class Data:
    given: Facts
    true: Facts  # missing from `given`, and all of one relation
    unrelated: Facts | None = None  # another graph with the same names
    labelled: bool = False  # whether `true` are the labels to fit

    @property
    def attributes(self):
        """Its table, for where `given` is made anew."""
        return SIZES if self.given.attributes else None

    @property
    def target(self):
        return next(iter(self.true))[0]

    @property
    def claims(self):
        return [format_query(relation, names) for relation, *names in self.true]

    @property
    def queries(self):
        rows = list(self.true)[:: len(self.true) // 3]
        last = [format_query(relation, [*names[:-1], None]) for relation, *names in rows]
        return last + [format_query(relation, [None, *names[1:]]) for relation, *names in rows]


def with_gaps(whole, relation):
    """A tenth of the relation's facts are missing, which is what `fit` assumes."""
    own = np.flatnonzero(whole.relation == whole.schema.ids[relation])
    lost = hold_out(whole, own, len(own) // 10, np.random.default_rng(0))
    return Data(whole.subset(~lost).trimmed(), whole.subset(lost).trimmed())


def renamed(facts):
    return facts_of([(relation, *(f"{name}'" for name in names)) for relation, *names in facts])


CLUBS = Data(*clubs(0), unrelated=clubs(1)[0])
TERMS, CUPS = with_gaps(terms(), "t0"), with_gaps(tournaments(), "placed")
SIZES = pl.DataFrame({"id": [f"n{i}" for i in range(300)], "size": np.arange(300) % 100 + 2})
BANDS = with_gaps(
    facts_of(
        [(r, x, f"{r}{y // n}") for x, y in SIZES.rows() for r, n in (("band", 13), ("sort", 60))]
    ),
    "band",
)
BANDS = Data(factfill.read(BANDS.given, attributes=SIZES), BANDS.true)
TREE = family(40, seed=1)
FAMILY = Data(TREE.facts(), TREE.labels("grandparent"), labelled=True)


@dataclass(frozen=True, eq=False)
class Case:
    kind: str
    data: Data
    options: dict = field(default_factory=dict)
    keeps: str | None = None  # a part that the fit has to choose

    def __str__(self):
        return self.kind + "-labels" * self.data.labelled + f"-{self.keeps}" * bool(self.keeps)

    @property
    def declared(self):
        return model_kinds()[self.kind]

    def fit(self, facts=None, **options):
        labels = {"labels": self.data.true} if self.data.labelled else {}
        options = {**labels, **self.options, **options}
        facts = self.data.given if facts is None else facts
        return factfill.fit(facts, model=self.kind, threads=1, quiet=True, **options)


SMALL = {"steps": 3, "width": 4, "depth": 2, "subgraph": 4, "batch": 8}
MACHINE = {"steps": 60, "width": 8, "depth": 3, "subgraph": 8, "batch": 4}
CASES = [
    Case("auto", CLUBS, {"steps": 60, "depth": 1}, keeps="factors"),
    Case("auto", TERMS, {"depth": 1, "rows": 2, "links": 2}, keeps="additive"),
    Case("auto", CUPS, {"steps": 30, "depth": 1}, keeps="analogies"),
    Case("auto", CLUBS, {"steps": 10}, keeps="pretrained"),
    Case("auto", BANDS, {"steps": 5, "depth": 1}, keeps="numbers"),
    Case("pretrained", CLUBS, {"steps": 10}),
    Case("anchored", CLUBS, {"steps": 5, "depth": 2}),
    Case("spaloc", CLUBS, SMALL),
    Case("nlm", CLUBS, SMALL),
    Case("additive", CLUBS, {"trials": 2}),
    Case("rescal", CLUBS, {"trials": 2}),
    Case("spectral", CLUBS, {"dimensions": 5}),
    Case("auto", FAMILY, {"steps": 100, "depth": 2}),
    Case("anchored", FAMILY, {"steps": 100, "depth": 2}),
    Case("auto", FAMILY, keeps="program"),
    Case("program", FAMILY),
    Case("spaloc", FAMILY, MACHINE),
    Case("nlm", FAMILY, MACHINE),
    Case("chains", FAMILY, {"chains": 4}),
]
DRAWS_NOTHING = {"chains", "program"}  # parts that may well find the same model with every seed

fitted = cache(Case.fit)
every_case = pytest.mark.parametrize("case", CASES, ids=str)


def results(reasoner, data):
    return reasoner.predict(data.queries[:2], top=5), reasoner.score(data.claims[:20])


def same(first, second):
    return all(a.equals(b) for a, b in zip(first, second, strict=True))


def same_model(first, second, data):
    return same(*(results(model.bind(data.given), data) for model in (first, second)))


def test_every_learner_in_the_registry_has_a_case():
    learners = {
        (name, labelled): learner
        for name, kind in _registry._kinds.items()
        for labelled in (False, True)
        if (learner := kind.learner(labelled))
    }
    offered = {key for key, learner in learners.items() if learner.fit}
    assert offered == {(case.kind, case.data.labelled) for case in CASES}
    only_parts = learners.keys() - offered
    assert only_parts <= {(case.keeps, case.data.labelled) for case in CASES}


@every_case
def test_the_fit_keeps_the_expected_part(case):
    has_own_part = case.declared.learner(case.data.labelled).load
    expected = case.keeps or (case.kind if has_own_part else "anchored")
    assert expected in fitted(case).parts


@every_case
def test_a_saved_model_loads_whole(case, tmp_path):
    model = fitted(case)
    model.save(tmp_path / "first")
    loaded = factfill.load(tmp_path / "first")
    assert same_model(model, loaded, case.data)
    assert (repr(loaded), loaded.summary) == (repr(model), model.summary)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@every_case
def test_the_seed_decides_the_model_and_inputs_stay_as_they_were(case):
    given = case.data.given
    frame = given.to_frame().reverse()
    copy, arguments = frame.clone(), given.arguments.copy()
    states = torch.get_rng_state(), np.random.get_state()[1].copy()
    assert same_model(fitted(case), case.fit(frame, attributes=case.data.attributes), case.data)
    if (case.keeps or case.kind) not in DRAWS_NOTHING:
        assert not same_model(fitted(case), case.fit(seed=1), case.data)
    assert frame.equals(copy) and (given.arguments == arguments).all()
    assert torch.equal(states[0], torch.get_rng_state())
    assert (states[1] == np.random.get_state()[1]).all()


@every_case
def test_results_do_not_depend_on_the_batch(case):
    reasoner, claims, queries = (
        fitted(case).bind(case.data.given),
        case.data.claims,
        case.data.queries,
    )
    columns = "score", "probability"
    together = reasoner.score(claims)[:6]
    alone = pl.concat(reasoner.score([claim]) for claim in claims[:6])
    np.testing.assert_allclose(alone[columns], together[columns], rtol=1e-3, atol=1e-4)
    together = reasoner.predict(queries, top=3).filter(pl.col("index") >= len(queries) - 2)
    alone = pl.concat(reasoner.predict([query], top=3) for query in queries[-2:])
    assert len(alone)
    np.testing.assert_allclose(alone[columns], together[columns], rtol=1e-3, atol=1e-4)


@cache
def every_new_tuple(case):
    """The scores of all tuples of the target that are not among the facts."""
    data = case.data
    tuples = pl.DataFrame({"0": data.given.entities})
    for position in range(1, data.true.schema.max_arity):
        tuples = tuples.join(pl.DataFrame({str(position): data.given.entities}), how="cross")
    tuples = tuples.select(relation=pl.lit(data.target), arguments=pl.concat_list(pl.all()))
    return fitted(case).score(data.given, tuples).filter(known=False)


@every_case
def test_probabilities_follow_scores(case):
    answers = fitted(case).predict(case.data.given, case.data.queries[:1], top=1000)
    assert len(answers) and answers["probability"].is_between(0, 1).all()
    assert (answers["probability"].diff().drop_nulls() <= 1e-12).all()
    scored = every_new_tuple(case)
    # With labels, a tuple that is not reached has a base rate, which may top one that is ruled out.
    reached = scored.filter(pl.col("score") != FALSE)
    assert len(reached) and reached.sort("score")["probability"].is_sorted()


@every_case
def test_probabilities_add_up_and_infer_agrees(case):
    data, reasoner, scored = case.data, fitted(case).bind(case.data.given), every_new_tuple(case)
    assert len(data.true) / 4 < scored["probability"].sum() < len(data.true) * 4
    levels = scored["probability"].unique().sort(descending=True)
    at = int(np.argmin(np.diff(levels[:30].log())))  # in a gap, where rounding cannot matter
    least = float(levels[at : at + 2].mean())
    likely = scored.filter(pl.col("probability") >= least)["arguments"].to_list()
    inferred = reasoner.infer(target=data.target, min_probability=least)["arguments"].to_list()
    assert sorted(inferred) == sorted(likely)


def setting_names(learner):
    return {declared.name for group in learner.settings for declared in fields(group)}


@every_case
def test_an_option_that_cannot_be_honoured_is_an_error(case):
    kind = case.declared
    others = (
        each.learner(labelled) for each in model_kinds().values() for labelled in (False, True)
    )
    foreign = set().union(*map(setting_names, filter(None, others)))
    foreign -= setting_names(kind.learner(case.data.labelled))
    refused = dict.fromkeys(foreign, 3)
    refused |= {} if kind.trains_in_steps else {"steps": 5}
    refused |= {} if kind.inductive else {"inductive": True}
    refused |= {} if kind.with_labels else {"labels": case.data.true}
    refused |= {} if kind.gpu else {"device": "cuda"}
    for name, value in refused.items():
        with pytest.raises(InputError, match=f"{name}.* does not apply"):
            case.fit(**{name: value})
    if not kind.without_labels:
        with pytest.raises(InputError, match="needs `labels`"):
            case.fit(labels=None)


def takes_new_entities(case):
    """Labels are always derived from the facts alone."""
    return case.declared.inductive or case.data.labelled


@every_case
def test_a_graph_of_new_entities(case):
    model, data = fitted(case), case.data
    other = Data(renamed(data.given), renamed(data.true))
    if takes_new_entities(case):
        answers = model.predict(other.given, other.queries, top=3, keep_known=False)
        assert len(answers) and answers["entity"].str.ends_with("'").all()
        assert data.labelled or len(answers) == 3 * len(other.queries)
        return
    for facts, queries in ((other.given, other.queries), (data.unrelated, data.queries)):
        with pytest.raises(InputError, match="not that graph"):
            model.predict(facts, queries)
    with pytest.raises(InputError, match="is new to this"):
        model.predict([data.given, other.given], other.queries)
    assert model.evaluate([data.given, other.given], data.true)["mrr"] > 0.5


def write_rows(path, facts):
    Path(path).write_text("".join(f"{format_query(r, names)}.\n" for r, *names in facts))


@every_case
def test_every_command_works(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, model = case.data, fitted(case)
    write_rows("facts.pl", data.given)
    write_rows("true.pl", data.true)
    settings = setting_names(case.declared.learner(data.labelled))
    assert case.options.keys() & settings or not settings or case.keeps in ("pretrained", "program")
    flags = [word for name, value in case.options.items() for word in (f"--{name}", value)]
    flags += ["--labels", "true.pl"] * data.labelled
    SIZES.write_csv("sizes.csv")
    given = ["facts.pl", *["--attributes", "sizes.csv"] * (data.attributes is not None)]
    run = command("fit", *given, "-o", "m", "--model", case.kind, "--threads", 1, *flags)
    assert run.status == 0, run.err
    assert same_model(factfill.load("m"), model, data)

    def records(verb, *arguments):
        return command(verb, "m", *given, *arguments, "--format", "jsonl").records

    reasoner, query, claim = model.bind(data.given), data.queries[0], data.claims[0]
    (line,) = records("predict", "-q", query, "--top", 1, "--no-keep-known", "--explain")
    (best,) = reasoner.predict(query, top=1, keep_known=False)["entity"]
    assert [answer["entity"] for answer in line["answers"]] == [best]
    assert line["answers"][0]["basis"] and line["answers"][0]["why"]

    scored = [line["probability"] for line in records("score", "--claims", "true.pl")]
    assert scored == pytest.approx(reasoner.score("true.pl")["probability"].to_list(), abs=1e-4)

    least = max(scored) * 0.9
    inferred = records("infer", "--target", data.target, "--min-probability", least)
    assert inferred and all(line["probability"] >= least - 1e-4 for line in inferred)

    (line,) = records("explain", "-q", claim)
    assert line["probability"] == pytest.approx(scored[0], abs=1e-3) and line["basis"]

    run = command("rules", "m", "facts.pl", "--target", data.target)
    assert run.status == 0 and run.out.startswith("%"), run.err

    (line,) = records("evaluate", "--test", "true.pl", "--report", "report.html")
    assert line["protocol"] == ("labels" if data.labelled else "ranking")
    assert "<svg" in Path("report.html").read_text()


@every_case
def test_a_reasoner_gives_what_the_models_verbs_give(case):
    model, data = fitted(case), case.data
    reasoner = model.bind(data.given)
    for verb, arguments, keywords in (
        ("predict", [data.queries], {"top": 2}),
        ("score", [data.claims], {}),
        ("infer", [], {"target": data.target, "min_probability": 0.1}),
        ("rules", [], {"target": data.target}),
    ):
        direct = getattr(model, verb)(data.given, *arguments, **keywords)
        assert getattr(reasoner, verb)(*arguments, **keywords).equals(direct), verb
    direct = model.explain(data.given, data.claims[0]).to_frame()
    assert reasoner.explain(data.claims[0]).to_frame().equals(direct)
    np.testing.assert_equal(reasoner.evaluate(data.true), model.evaluate(data.given, data.true))


@every_case
def test_with_facts_gives_what_binding_them_all_gives(case):
    model, data = fitted(case), case.data
    *rows, last = data.given
    first = model.bind(facts_of(rows), attributes=data.attributes)
    before = results(first, data)
    second = first.with_facts(facts_of([last]))
    assert list(second.facts) == list(data.given)
    assert same(results(second, data), results(model.bind(data.given), data))

    newcomer = "a newcomer"  # it sorts first, so that every other entity gets another number
    more = facts_of([(last[0], newcomer, *last[2:])])
    third, whole = second.with_facts(more), model.bind([data.given, more])
    assert same(results(third, data), results(whole, data))
    if takes_new_entities(case):
        claim = format_query(data.target, [newcomer, *next(iter(data.true))[2:]])
        assert third.score(claim).equals(whole.score(claim))
    assert list(first.facts) == rows and same(results(first, data), before)


class FactlessPickler(pickle.Pickler):
    def reducer_override(self, value):
        assert not isinstance(value, Facts)
        return NotImplemented


@every_case
def test_a_used_model_can_be_pickled_and_holds_no_facts(case):
    model, data, file = fitted(case), case.data, io.BytesIO()
    answers = model.predict(data.given, data.queries)
    model.explain(data.given, data.claims[0])
    FactlessPickler(file).dump(model)
    assert pickle.loads(file.getvalue()).predict(data.given, data.queries).equals(answers)


@every_case
def test_a_used_reasoner_can_be_pickled(case):
    reasoner, claim = fitted(case).bind(case.data.given), case.data.claims[0]
    answers, reasons = results(reasoner, case.data), reasoner.explain(claim).to_frame()
    copy = pickle.loads(pickle.dumps(reasoner))
    assert same(results(copy, case.data), answers)
    assert copy.explain(claim).to_frame().equals(reasons)
