"""Evidence and rules of a model with labels, from clauses that imitate what it derives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..inference import LOWEST, Cache, CalibratedDeriver
from ..progress import log
from ..store import ABSENT, Claims, Facts
from ._evidence import Evidence
from ._proofs import clause_evidence, probability_without
from ._rules import RULE_TYPES, Row, count_clauses, counted_entities, named_clause, rule_table
from ._theory import Theory

_THEORY_STARTS = 1000  # first arguments that the search uses; it solves every clause for each
_MOST_REACHED = 1 << 23  # entities visited in deriving the output to imitate: seconds of work


class _Imitation(NamedTuple):
    """Clauses for a target, and the network's tuples that begin with one of `starts`."""

    theory: Theory
    output: Facts
    starts: np.ndarray


class Imitator:
    """Searches for a target's clauses when they are first needed, and keeps them."""

    def __init__(self, deriver: CalibratedDeriver) -> None:
        self._deriver, self._facts = deriver, deriver.facts
        self._imitations = Cache[_Imitation](len(deriver.calibrations))

    def evidence(self, claims: Claims, probability: np.ndarray) -> Iterator[Evidence]:
        deriver = self._deriver
        for i, row in enumerate(claims.arguments.tolist()):
            relation = int(claims.relation[i])
            derived, theory = bool(probability[i] >= 0.5), self._imitation(relation).theory
            evidence = clause_evidence(
                self._facts, theory.clauses, [e for e in row if e != ABSENT], derived
            )
            if derived and evidence.facts:
                without = probability_without(deriver, claims.take([i]), evidence)
                evidence.probability_without = without
                # If the claim is derived even without these facts, trust them only if the clauses
                # match the network exactly, and it does not just derive every tuple it reaches.
                selective = deriver.lowest_logit(relation, 0.5) > LOWEST
                if without >= 0.5 and not (theory.exact and selective):
                    evidence = Evidence("unknown")
            yield evidence

    def rules(self, targets: Sequence[int], given: Facts) -> pl.DataFrame:
        """`given` has the true facts of the targets, if the user passed any."""
        columns = RULE_TYPES | {"agreement": float}
        return rule_table(targets, lambda target: self._rule_rows(target, given), columns)

    def _rule_rows(self, target: int, given: Facts) -> tuple[list[Row], int]:
        """Without true facts, a clause can only be compared with the model that it imitates."""
        facts, (theory, output, starts) = self._facts, self._imitation(target)
        self._report_limits(theory, facts.schema.names[target], len(starts))
        true = given.subset(given.relation == target)
        covered = np.zeros(len(output), bool)
        rows = []
        counts, costly = count_clauses(facts, theory.clauses, [true, output], starts, np.inf)
        for clause, derived, support, cover in counts:
            covered[cover] = True
            figures = (support, support / derived) if len(true) else (None, None)
            coverage, agreement = float(covered.mean()), len(cover) / derived
            rows.append((*named_clause(facts, clause), *figures, coverage, agreement))
        return rows, costly

    def _imitation(self, target: int) -> _Imitation:
        return self._imitations.get(target, lambda: self._imitate(target))

    def _imitate(self, target: int) -> _Imitation:
        facts, rng = self._facts, np.random.default_rng(0)
        lowest = self._deriver.lowest_logit(target, 0.5)
        runs, parts = [np.empty(0, int)], [facts.claims(np.empty(0, int))]
        for run, batches in self._deriver.deriver.derive_runs(
            [target], counted_entities(facts), lowest, _MOST_REACHED
        ):
            runs.append(run)
            parts += [claims for claims, _ in batches]
        starts, claims = np.sort(np.concatenate(runs)), Claims.joined(parts)
        output = Facts.from_claims(facts.schema, facts.entities, claims)
        pools = starts, np.unique(claims.arguments[:, 0])
        first = np.union1d(*(rng.permutation(pool)[:_THEORY_STARTS] for pool in pools))
        sample = output.subset(np.isin(claims.arguments[:, 0], first))
        return _Imitation(Theory(facts, sample, first), output, starts)

    def _report_limits(self, theory: Theory, name: str, starts: int) -> None:
        if starts < (wanted := len(counted_entities(self._facts))):
            log.warning(
                f"Deriving {name!r} takes so long that it was cut short. Its rules are sought and "
                f"counted on the tuples of {starts:,} of {wanted:,} first arguments."
            )
        if theory.cut_short:
            log.warning(f"The search for rules of {name!r} was cut short, so some may be missing.")
