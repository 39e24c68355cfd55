"""The family generator, against the definitions of its targets written out as loops."""

from support import command

from factfill import read
from factfill.datasets import TARGETS, family


def test_labels_follow_their_definitions():
    grown = family(80, seed=3)
    facts = list(grown.facts())
    father, mother, son, daughter = (
        {row[1:] for row in facts if row[0] == name}
        for name in ("father", "mother", "son", "daughter")
    )
    parent = father | mother

    def then(first, second):
        return {(x, z) for x, y in first for y2, z in second if y == y2}

    expected = {
        "has_father": {(x,) for x, _ in father},
        "has_sister": {(x,) for x, y in then(father, daughter) if x != y},
        "grandparent": then(parent, parent),
        "uncle": then(then(parent, parent), son) - father,
        "mg_uncle": then(then(then(parent, mother), mother), son),
        "family_of_three": {(x, y, z) for x, y in father for x2, z in mother if x == x2},
        "three_generations": {(x, y, z) for x, y in parent for y2, z in parent if y == y2},
    }
    assert {(y, x) for x, y in son | daughter} == parent
    for target, tuples in expected.items():
        assert tuples and {row[1:] for row in grown.labels(target)} == tuples


def test_spouses_are_not_siblings():
    grown = family(500)
    children = grown.father >= 0
    his, hers = grown.father[grown.father[children]], grown.father[grown.mother[children]]
    assert ((his != hers) | (his < 0)).all()
    assert grown.male[grown.father[children]].all() and not grown.male[grown.mother[children]].any()


def test_generate_writes_disjoint_trees(tmp_path):
    assert command("generate", "family", "--people", 40, "--trees", 3, "-o", tmp_path).status == 0
    facts = read(tmp_path / "facts.tsv")
    assert list(facts) == list(family(40, trees=3).facts())
    assert all(x.split("_")[0] == y.split("_")[0] for _, x, y in facts)
    for target, arity in TARGETS.items():
        assert read(tmp_path / "labels" / f"{target}.tsv").schema.arities == (arity,)
