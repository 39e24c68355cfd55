"""The order in which atoms are joined, and the kernel's plan for that order."""

from collections.abc import Sequence, Set

import numpy as np

from ..kernels import datalog as kernel
from ..store import Facts
from ._clauses import ANY, AT_LEAST, DIFFERENT, Atom, variables_of


def fan_out(facts: Facts, atom: Atom, bound: Set[int]) -> float:
    """About how many solutions the atom has for one row. A test that has to wait has infinity."""
    if bound >= variables_of([atom]):
        return 0.0
    if not atom.binds:
        return np.inf
    first, known = facts.schema.first_slot[atom.relation], enumerate(atom.variables)
    sizes = [facts.typical_group[first + at] for at, variable in known if variable in bound]
    return min(sizes) / len(sizes) ** 2 if sizes else 1.0 + facts.sizes[atom.relation]


def in_order(facts: Facts, atoms: Sequence[Atom], bound: Set[int]) -> list[Atom]:
    """Greedily, each next atom is the one with the fewest solutions."""
    todo, known, order = list(atoms), set(bound), []
    while todo:
        todo.remove(best := min(todo, key=lambda atom: fan_out(facts, atom, known)))
        order.append(best)
        known |= variables_of([best])
    return order


def make_plan(
    facts: Facts, atoms: Sequence[Atom], bound: Set[int], wanted: Sequence[int]
) -> kernel.Plan:
    known, deciding, listed = set(bound), 0, np.empty(0, np.int32)
    steps = np.zeros((2 * len(atoms), 3), np.int64)
    variables, modes = np.zeros((2, len(steps), max(2, facts.schema.max_arity)), np.int64)
    count = 0
    for atom in atoms:
        undecided = not known.issuperset(wanted)
        slot = facts.schema.first_slot[max(atom.relation, 0)]
        if not variables_of([atom]):  # as in `not father(_, _)`, it holds for all rows or for none
            steps[count] = kernel.EACH, 0, 0
            count += bool(facts.sizes[atom.relation]) == atom.negated
            continue
        if known.isdisjoint(atom.variables):  # so it starts from each entity of one of its slots
            position = int(np.argmax(atom.variables))
            entities = facts.entities_in(slot + position)
            steps[count] = kernel.EACH, len(listed), len(listed) + len(entities)
            variables[count, 0], listed = atom.variables[position], np.append(listed, entities)
            known.add(atom.variables[position])
            count += 1
        steps[count] = _kind_of_step(atom), slot, len(atom.variables)
        for position, variable in enumerate(atom.variables):
            new = kernel.REPEATS if variable in atom.variables[:position] else kernel.BINDS
            mode = kernel.IGNORED if variable == ANY else kernel.GIVEN if variable in known else new
            variables[count, position], modes[count, position] = variable, mode
        known |= variables_of([atom])
        count += 1
        deciding = count if undecided else deciding
    arrays = steps[:count], variables[:count], modes[:count], listed, np.array(wanted, np.int64)
    return kernel.Plan(*arrays, deciding)


def _kind_of_step(atom: Atom) -> int:
    if atom.relation == AT_LEAST:
        return kernel.BELOW if atom.negated else kernel.REACH
    if atom.relation == DIFFERENT:
        return kernel.DIFFER
    return kernel.LACK if atom.negated else kernel.MATCH
