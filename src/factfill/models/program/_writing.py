"""From a table and some of its tests to a clause."""

from collections import Counter
from collections.abc import Sequence

from ...datalog import ANY, Atom, Clause
from ...kernels.program import EQUAL, FIRST_CONSTANT
from ._tables import BindingTable


def write_clause(table: BindingTable, chosen: Sequence[int]) -> Clause:
    """Equal terms become one, and a variable that occurs once becomes `_`."""
    language, tests = table.language, table.tests
    picked = [table.atom(tests.keys[i], bool(tests.negated[i])) for i in chosen]
    atoms = [
        *table.skeleton,
        *(x for test in picked for x in (*table.support(test.variables), test)),
    ]
    head = Atom(language.target, tuple(range(len(language.head_types))))
    while equal := next((a for a in atoms if a.relation == EQUAL and not a.negated), None):
        atoms.remove(equal)
        kept, replaced = sorted(equal.variables)  # a constant, or the earlier column, stays
        head, *atoms = (_renamed(atom, {replaced: kept}) for atom in (head, *atoms))
    # The negation of EQUAL is DIFFERENT, which has the same number.
    atoms = [Atom(r, terms, negated and r != EQUAL) for r, terms, negated in dict.fromkeys(atoms)]
    bound = {term for atom in atoms if atom.binds for term in atom.variables}
    for position, term in enumerate(head.variables):
        if term >= 0 and term not in bound:
            atoms.insert(0, language.domain(position, term))
            bound.add(term)
    uses = Counter(term for atom in (head, *atoms) for term in atom.variables if term != ANY)
    terms = [term for term, count in uses.items() if count > 1 or term <= FIRST_CONSTANT]
    numbers = dict.fromkeys(uses, ANY) | {term: number for number, term in enumerate(terms)}
    head, *atoms = (_renamed(atom, numbers) for atom in (head, *atoms))
    constants = tuple((numbers[term], language.constant(term)) for term in terms if term < 0)
    body = _readable([atom for atom in dict.fromkeys(atoms) if atom.binds], head)
    return Clause(head, body, tuple(atom for atom in atoms if not atom.binds), constants)


def _renamed(atom: Atom, names: dict[int, int]) -> Atom:
    return atom._replace(variables=tuple(names.get(term, term) for term in atom.variables))


def _readable(atoms: list[Atom], head: Atom) -> tuple[Atom, ...]:
    """Depth first from the head's first argument: each atom goes on from the latest variable."""
    seen, order = [head.variables[0]], []

    def preference(atom: Atom) -> tuple[bool, int]:
        places = [
            seen.index(term) if term in seen else -1 for term in atom.variables if term != ANY
        ]
        return min(places, default=0) >= 0, max(places, default=-1)

    while atoms:
        atoms.remove(best := max(atoms, key=preference))
        order.append(best)
        seen += [term for term in best.variables if term not in seen]
    return tuple(order)
