"""Family trees, and the seven relations that the SpaLoc paper derives from them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..errors import InputError
from ..options import option
from ..store import Facts

TARGETS = {
    "has_father": 1,
    "has_sister": 1,
    "grandparent": 2,
    "uncle": 2,
    "mg_uncle": 2,
    "family_of_three": 3,
    "three_generations": 3,
}
"""The derived relations, and their arities."""

_MARRIAGE_CHANCE = 0.8  # part of the benchmark's definition: another value grows other trees
_MATCHING_TRIES = 8  # keeps growth linear in time, even if all the singles are kin
_MOST_PEOPLE = 20_000_000  # trees are grown in Python lists, which take gigabytes at this size
_NOBODY = -1


@dataclass(frozen=True)
class Family:
    """People and their parents. `father(x, y)` reads "y is the father of x", and so on."""

    names: pl.Series
    male: np.ndarray
    father: np.ndarray
    mother: np.ndarray

    def facts(self) -> Facts:
        """The relations `father`, `mother`, `son` and `daughter`."""
        return Facts.from_rows(self.rows("father", "mother", "son", "daughter"))

    def labels(self, *targets: str) -> Facts:
        """All true facts of these members of TARGETS."""
        return Facts.from_rows(self.rows(*targets))

    def rows(self, *relations: str) -> pl.DataFrame:
        """The facts of these relations, in the columns `relation` and `arguments`."""
        parts = []
        for relation in relations:
            tuples = self._derive(relation).unique().sort(pl.all())
            named = pl.DataFrame([self.names.gather(c).alias(c.name) for c in tuples])
            named = named.with_columns(relation=pl.lit(relation))
            parts.append(named.select("relation", arguments=pl.concat_list(tuples.columns)))
        return pl.concat(parts)

    def _derive(self, relation: str) -> pl.DataFrame:
        child = np.flatnonzero(self.father != _NOBODY)
        father = pl.DataFrame({"x": child, "y": self.father[child]})
        mother = pl.DataFrame({"x": child, "y": self.mother[child]})
        parent = pl.concat([father, mother])
        offspring, male = parent.select(x="y", y="x"), pl.Series(np.tile(self.male[child], 2))
        son, daughter = offspring.filter(male), offspring.filter(~male)
        given = {"father": father, "mother": mother, "son": son, "daughter": daughter}
        match relation:
            case _ if relation in given:
                return given[relation]
            case "has_father":
                return father.select("x")
            case "has_sister":
                return _chain(father, daughter).filter(pl.col("x") != pl.col("y")).select("x")
            case "grandparent":
                return _chain(parent, parent)
            case "uncle":
                return _chain(parent, parent, son).join(father, on=["x", "y"], how="anti")
            case "mg_uncle":
                return _chain(parent, mother, mother, son)
            case "family_of_three":
                return father.join(mother.rename({"y": "z"}), on="x")
            case "three_generations":
                return parent.join(parent.select(y="x", z="y"), on="y")
        raise InputError(f"A family has no relation {relation!r}. Its targets are {list(TARGETS)}.")


def _chain(first: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
    for other in others:
        first = first.join(other.select(y="x", z="y"), on="y").select("x", y="z")
    return first


def family(people: int, *, trees: int = 1, seed: int = 0) -> Family:
    """Grow `trees` unrelated trees of `people` each, in time linear in their size.

    Each newcomer gets a random sex and, as parents, a uniformly chosen couple or none. Then, with
    probability 0.8, two random singles marry, unless they are siblings or first cousins.
    """
    if people < 1 or trees < 1 or people * trees > _MOST_PEOPLE:
        both = f"{option('people')} and {option('trees')}"
        raise InputError(f"{both} must be positive, with {_MOST_PEOPLE:,} at most in all.")
    if seed < 0:
        raise InputError(f"{option('seed')} is {seed}; it must not be negative.")
    rng = np.random.default_rng(seed)
    male = rng.random(people * trees) < 0.5
    parents: list[tuple[int, int]] = []
    for tree in range(trees):
        _grow(male[tree * people : (tree + 1) * people], parents, rng)
    father, mother = np.array(parents).T
    person = pl.int_range(people * trees)
    name = pl.format("p{}", person % people)
    if trees > 1:
        name = pl.format("t{}_{}", person // people, name)
    return Family(pl.select(name).to_series(), male, father, mother)


def _grow(male: np.ndarray, parents: list[tuple[int, int]], rng: np.random.Generator) -> None:
    """Append each newcomer's (father, mother) to `parents`."""
    couples = [(_NOBODY, _NOBODY)]
    singles: tuple[list[int], list[int]] = [], []
    women, men = singles

    def kin(person: int) -> set[int]:
        """Father and grandfathers. Siblings and first cousins have one in common."""
        if parents[person][0] == _NOBODY:
            return set()
        return {parents[person][0], *(parents[p][0] for p in parents[person])} - {_NOBODY}

    uniform = rng.random((len(male), 4)).tolist()
    for is_male, (pick, luck, *first_try) in zip(male.tolist(), uniform, strict=True):
        singles[is_male].append(len(parents))
        parents.append(couples[int(pick * len(couples))])
        if luck >= _MARRIAGE_CHANCE or not men or not women:
            continue
        for attempt in range(_MATCHING_TRIES):
            draws = rng.random(2) if attempt else first_try
            he, she = int(draws[0] * len(men)), int(draws[1] * len(women))
            if not kin(men[he]) & kin(women[she]):
                men[he], men[-1], women[she], women[-1] = men[-1], men[he], women[-1], women[she]
                couples.append((men.pop(), women.pop()))
                break
