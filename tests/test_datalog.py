"""Joins, fixpoints and Prolog rules, against clingo."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from support import command, facts_of, random_rows, run_clingo, with_facts

import factfill
from factfill import InputError
from factfill.datalog import (
    ANY,
    DIFFERENT,
    Atom,
    Clause,
    NotStratified,
    Program,
    _joins,
    as_claims,
    clause_text,
    fixpoint,
)
from factfill.kernels import kernel_threads

ARITIES = 2, 3, 1, 2, 2, 1


def random_clause(rng, facts, head, positive, negative):
    """A safe clause over these relations. Variable 4 is a constant, and 5 an unknown one."""

    def atom(relation, terms, negated=False):
        return Atom(int(relation), tuple(rng.choice(terms, ARITIES[relation]).tolist()), negated)

    relations = rng.choice(positive, rng.integers(1, 5))
    body = [atom(relation, [0, 0, 1, 1, 2, 2, 3, 4, ANY]) for relation in relations]
    bound = sorted({term for x in body for term in x.variables} - {ANY} | {4})
    tests = [atom(r, [*bound, 5, ANY], True) for r in rng.choice(negative, rng.integers(2))]
    tests += [Atom(DIFFERENT, tuple(rng.choice(bound, 2).tolist()))] * int(rng.random() < 0.3)
    constants = (4, facts.entities[int(rng.integers(len(facts.entities)))]), (5, "nobody")
    return Clause(atom(head, bound), tuple(body), tuple(tests), constants)


def random_program(seed):
    """k3 and k4 may use each other and themselves. k5 may use everything, and negate those two."""
    facts, rng = facts_of(random_rows(seed, ARITIES, 7, 60)), np.random.default_rng(seed)
    heads = rng.choice([3, 4, 5], rng.integers(1, 6)).tolist()
    uses = {3: (range(5), range(3)), 4: (range(5), range(3)), 5: (range(6), range(5))}
    return facts, [random_clause(rng, facts, head, *uses[head]) for head in heads]


def named(facts, relation, tuples):
    return {(r, *names) for r, names in facts.name(as_claims(facts, relation, tuples)).iter_rows()}


def by_clingo(facts, clauses):
    return run_clingo(with_facts([clause_text(facts.schema, clause) for clause in clauses], facts))


def by_fixpoint(facts, clauses):
    derived = fixpoint(facts, clauses).items()
    return set(facts).union(*(named(facts, r, found.tuples.rows) for r, found in derived))


@settings(max_examples=150)
@given(seed=st.integers(0, 10**6))
def test_a_fixpoint_is_what_clingo_derives(seed):
    facts, clauses = random_program(seed)
    assert by_fixpoint(facts, clauses) == by_clingo(facts, clauses)


@given(seed=st.integers(0, 10**6))
def test_hubs_threads_and_small_buffers_change_nothing(seed):
    facts, clauses = random_program(seed)
    expected = by_clingo(facts, clauses)
    with pytest.MonkeyPatch.context() as patch, kernel_threads(3):
        for name, value in {
            "_HUB": 1,
            "_MOST_ROWS": 9,
            "_CALL_STEPS": 5,
            "_ROWS_PER_THREAD": 2,
        }.items():
            patch.setattr(_joins, name, value)
        assert by_fixpoint(facts, clauses) == expected


@given(seed=st.integers(0, 10**6))
def test_a_prolog_file_derives_what_clingo_does(seed, tmp_path_factory):
    facts, clauses = random_program(seed)
    path = tmp_path_factory.getbasetemp() / "program.lp"
    path.write_text(with_facts([clause_text(facts.schema, clause) for clause in clauses], facts))
    assert set(factfill.read(path)) == by_clingo(facts, clauses)


def test_one_entity_with_millions_of_solutions_loses_none():
    people = [f"p{i}" for i in range(2200)]
    facts = facts_of([("in", x, "town") for x in people] + [("meet", "town", "a", "b")])
    clause = Clause(Atom(1, (0, 1, 2)), (Atom(0, (1, 0)), Atom(0, (2, 0))))
    every = np.arange(len(facts.entities))[:, None]
    assert sum(len(tuples) for tuples, _ in Program(facts, [clause]).derive(every)) == 2200**2


def test_negation_through_recursion_is_refused():
    facts = facts_of([("a", "x"), ("b", "y"), ("c", "z")])
    one, other = (
        Clause(Atom(r, (0,)), (Atom(0, (0,)),), (Atom(3 - r, (0,), True),)) for r in (1, 2)
    )
    with pytest.raises(NotStratified):
        fixpoint(facts, [one, other])


FAMILY = "parent(ann, bob). parent(bob, cy). parent(bob, di). male(cy).\n"


def test_prolog_rules_are_background_knowledge(tmp_path):
    (tmp_path / "rules.pl").write_text(
        "above(X, Y) :- parent(X, Y).\n"
        "above(X, Z) :- above(X, Y), above(Y, Z).\n"
        "sister(X, Y) :- parent(P, X), parent(P, Y), X \\= Y, \\+ male(Y).\n"
        "sibling(X, Y) :- parent(P, X), parent(Q, Y), P = Q, dif(X, Y).\n"
        "role(X, 'Leaf node') :- parent(_, X), not(parent(X, _)).\n"
        "above(X) :- above(X, _Someone), X == ann, true.\n"
    )
    (tmp_path / "family.pl").write_text(FAMILY)
    (tmp_path / "more.csv").write_text("di,parent,eve\n")
    facts = set(factfill.read(*(tmp_path / x for x in ("rules.pl", "family.pl", "more.csv"))))
    assert {("above/2", "ann", "eve"), ("above/1", "ann"), ("sibling", "di", "cy")} < facts
    assert {fact for fact in facts if fact[0] == "sister"} == {("sister", "cy", "di")}
    assert {fact[1] for fact in facts if fact[::2] == ("role", "Leaf node")} == {"cy", "eve"}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("old(X) :- age(X, A), A > 18.", "is not an atom"),
        ("next(X, Y) :- parent(X, Z), Y is Z + 1.", "is not an atom"),
        ("first(X, [X|_]) :- male(X).", "disjunction|neither a variable nor a name"),
        ("wrap(f(X)) :- male(X).", "neither a variable nor a name"),
        ("one(X) :- male(X), !.", "a cut"),
        ("kin(X) :- male(X) ; parent(X, _).", "a disjunction"),
        ("loose(X, Y) :- male(X).", "variable Y"),
        ("other(X) :- \\+ male(X).", "variable X"),
        ("both(X) :- male(X), \\+ parent(X, Y), \\+ male(Y).", "variable Y"),
        ("neither(X) :- male(X), \\+ (parent(X, Y), male(Y)).", "several atoms"),
        ("odd(X) :- parent(Y, X), \\+ odd(Y).", "its own head"),
        ("digit(X) :- between(0, 9, X).", "only Prolog can compute `between`"),
        ("sentence --> noun, verb.", "not a Datalog rule"),
        ("rains :- male(cy).", "is not an atom"),
    ],
)
def test_any_other_rule_is_an_error_that_names_its_line(rule, message, tmp_path):
    (tmp_path / "bk.pl").write_text(f"{FAMILY}\n{rule}\n")
    with pytest.raises(InputError, match=f"bk.pl, line 3: .*({message})"):
        factfill.read(tmp_path / "bk.pl")


def test_a_misspelt_relation_in_a_rule_gets_a_warning(tmp_path):
    (tmp_path / "bk.pl").write_text(f"{FAMILY}son(X) :- parnet(_, X), male(X).\n")
    run = command("inspect", tmp_path / "bk.pl")
    assert run.status == 0 and "line 2: 'parnet/2' has no facts and no rules" in run.err
