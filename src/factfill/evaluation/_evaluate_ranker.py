"""`evaluate`, for a model that was fitted to incomplete facts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..attributes import shown
from ..errors import InputError
from ..inference import BASELINE, Scorer, baseline
from ..io import format_query
from ..options import command, option
from ..progress import counted, log
from ..store import ABSENT, Claims, Facts, Schema, all_mirrors, find_mirrors, query_keys
from ._auc import AUC_PROTOCOLS, CLAIM_BASELINE, CLASSIFYING, ScoredClaims, negatives
from ._figures import flat
from ._ranking import RANKING, HeldOut, Ranked, calibration_figure, ranking_figures, reliability
from ._result import WORST, EvaluationInput, EvaluationResult

_PROTOCOLS = "ranking", *AUC_PROTOCOLS, "labels"
_MANY_MIRRORED = 0.05  # a smaller share of easy test facts moves no figure by much


def evaluate_ranker(
    scorer: Scorer, targets: Sequence[str], test: EvaluationInput
) -> EvaluationResult:
    labels, known, allowed, protocol, seed = test
    if protocol not in (None, *_PROTOCOLS):
        raise InputError(
            f"{option('protocol')} is {protocol!r}; it must be one of {', '.join(_PROTOCOLS)}."
        )
    true, false = labels.true, labels.false
    protocol = protocol or ("ranking" if false is None else "labels")
    if protocol != "ranking" and (known is not None or allowed is not None):
        raise InputError(
            f"{option('known')} and {option('candidates')} apply only to "
            f"{option('protocol', 'ranking')}."
        )
    if protocol == "labels" and false is None:
        raise InputError(f"{option('protocol', 'labels')} needs test rows that are labelled false.")
    true = _of_targets(true, scorer.facts, targets)
    if not len(true.only(targets)):
        raise InputError("The model predicts none of the relations in the test facts.")
    if len(unseen := true.only(set(true.schema.names) - set(targets))):
        count = counted(len(unseen), "test fact")
        log.warning(f"Counted as misses: {count} of relations that the model never saw.")
    scorer, true = _without_leaks(scorer, true, known)

    if protocol == "ranking":
        if false is not None:
            log.warning(f"Ranking does not use the {counted(len(false), 'row')} labelled false.")
        return _rank(scorer, true.only(targets), known, unseen, allowed)
    false = false and _of_targets(false, scorer.facts, targets)
    return _classify(scorer, true, false, protocol, np.random.default_rng(seed))


def _classify(
    scorer: Scorer, true: Facts, false: Facts | None, protocol: str, rng: np.random.Generator
) -> EvaluationResult:
    """Against the rows that are labelled false or, if there are none, against sampled ones."""
    graph, sampling = scorer.facts, AUC_PROTOCOLS.get(protocol, AUC_PROTOCOLS["auc-pr"])
    right = graph.encode(true.to_frame())
    if false is None:
        wrong = negatives(graph, right, sampling, rng)
    else:
        wrong = graph.encode(false.to_frame())
    scored = ScoredClaims.of(graph, scorer.log_odds, right, wrong)
    assessment = scored.assess(sampling.trapezoid and false is None)
    figures, errors, method = {"auc_pr": assessment.figure}, {}, sampling.method
    if false is not None:
        confusion, tuned = map(scored.confusion, (scored.score >= 0, scored.tuned_predictions(rng)))
        figures |= {**confusion.figures(), "tuned_accuracy": tuned.figures()["accuracy"]}
        protocol, errors, method = "labels", confusion.errors(), CLASSIFYING
    fields = {"protocol": protocol, "queries": len(scored.true), **flat(figures), **errors}
    fields |= {"verdict": assessment.verdict, "method": f"{method} {CLAIM_BASELINE}"}
    return EvaluationResult(fields)


def _of_targets(test: Facts, graph: Facts, targets: Sequence[str]) -> Facts:
    """Without the relations that the model knows and was told not to predict."""
    test.aligned(graph.schema)  # refuses a relation whose arity differs
    skipped = set(graph.schema.names) - set(targets)
    kept = test.only(set(test.schema.names) - skipped)
    if len(kept) < len(test):
        count = counted(len(test) - len(kept), "test fact")
        log.warning(f"Left out {count} of relations other than the model's {option('target')}.")
    return kept


def _without_leaks(scorer: Scorer, test: Facts, known: Facts | None) -> tuple[Scorer, Facts]:
    """Leaves out test facts that the model cannot hide, or model parts that remember them."""
    graph, alone = scorer.facts, scorer.ranker.without_memory()
    given = graph.find(graph.encode(test.to_frame())) != ABSENT
    shared = f"{counted(given.sum(), 'test fact')} also among the facts"
    if alone is None and given.any():
        if given.all():
            raise InputError(f"This model cannot hide a fact that it is given: {shared}.")
        log.warning(f"Left out {shared}, as this model cannot hide a fact that it is given.")
        test, given = test.subset(~given), given[~given]
    elif given.any():
        log.warning(f"Each scored with itself hidden: {shared}.")
    if not scorer.ranker.remembers(test.subset(~given), [graph, *filter(None, [known])]):
        return scorer, test
    problem = "The model was fitted to some of the test facts"
    remedy = f"For a fair figure, fit it to the training facts of {command('split')}."
    if alone is None:
        raise InputError(f"{problem}, and remembers them. {remedy}")
    log.warning(
        f"{problem}. Its parts that are tied to entities remember them, so these figures are of "
        f"the network alone, and may still be high. {remedy}"
    )
    return replace(scorer, ranker=alone, calibration=scorer.network_calibration), test


def _rank(
    scorer: Scorer, test: Facts, known: Facts | None, unseen: Facts, allowed: np.ndarray | None
) -> EvaluationResult:
    graph, schema = scorer.facts, scorer.facts.schema
    held_out = HeldOut.prepare(graph, test, known)
    if allowed is not None:
        held_out = _answerable(held_out, graph, allowed)
    queries, ranked = held_out.queries, held_out.rank_and_predict(scorer, allowed)
    by_query = _query_table(schema, queries.slot, held_out.facts(schema)).with_columns(
        rank=ranked.rank,
        baseline=held_out.ranks(baseline(scorer.constraints), allowed),
        mirrored=_mirrored(graph, Claims(schema.slot_relation[queries.slot], queries.arguments)),
    )
    fact, unrankable = unseen.claims().queries(unseen.schema)
    misses = _query_table(unseen.schema, unrankable.slot, len(by_query) + fact)
    whole = pl.concat([by_query, misses.with_columns(rank=np.inf, baseline=np.inf, mirrored=False)])

    # Calibration is measured on the top answer of each distinct query.
    listed = _listed_share(scorer, test, known)
    probability = scorer.probabilities(queries, ranked.top, ranked.chances, listed)[1]
    keys = query_keys(schema, *queries)
    _, first, repeats = np.unique(keys, return_index=True, return_counts=True)
    weight = repeats / held_out.expected_repeats(graph)[first]
    answered = ranked.top[first] != ABSENT
    tops = [column[answered] for column in (probability[first], ranked.right[first], weight)]
    result = dict(
        protocol="ranking",
        **_fields(whole),
        **flat({"calibration_error": calibration_figure(*tops)}),
        unrankable=int(whole["rank"].is_infinite().sum()),
        mirrored=int(whole["mirrored"].sum()),
        directions=_grouped(whole, "direction"),
        relations=sorted(_grouped(by_query, "relation"), key=lambda row: -row["queries"]),
        relation_directions=_grouped(by_query, "relation", "direction"),
        reliability=reliability(*tops),
        method=f"{RANKING} {BASELINE}",
    )
    if result["mirrored"] >= _MANY_MIRRORED * len(whole):
        rest = whole.filter(mirrored=False)["rank"].to_numpy()
        log.warning(
            f"{result['mirrored']:,} of the {len(whole):,} queries are easy, as their fact is "
            f"given in reverse. {command('split')} keeps such pairs together."
            + (f" MRR on the others is {np.mean(1 / rest):.3f}." if len(rest) else "")
        )
    return EvaluationResult(result, *_worst(graph, held_out, ranked, probability))


def _answerable(held_out: HeldOut, graph: Facts, allowed: np.ndarray) -> HeldOut:
    """Only the queries of slots in which the answer to some test query is a candidate."""
    slot, answers = held_out.queries.slot, held_out.queries.answers(graph.schema)
    listed = (answers != ABSENT) & allowed[answers]
    if not (kept := np.isin(slot, slot[listed])).any():
        raise InputError(f"{option('candidates')} has none of the entities of the test facts.")
    if not kept.all():
        count = counted(int((~kept).sum()), "query")
        log.info(f"Left out {count} for positions in which no test fact has a candidate.")
    if missed := int((kept & ~listed).sum()):
        log.warning(f"Counted as misses: {counted(missed, 'query')} whose answer is no candidate.")
    return held_out.take(kept)


def _query_table(schema: Schema, slot: np.ndarray, fact: np.ndarray) -> pl.DataFrame:
    """A row for each query: its relation, the argument that it asks for, and its test fact."""
    names = [
        ("head", "tail")[position] if schema.arities[relation] == 2 else f"arg{position + 1}"
        for relation, position in zip(schema.slot_relation, schema.slot_position, strict=True)
    ]
    slots = {"relation": pl.Series(schema.names).gather(schema.slot_relation), "direction": names}
    return pl.DataFrame(slots)[slot].with_columns(fact=fact.astype(np.int64))


def _mirrored(graph: Facts, claims: Claims) -> np.ndarray:
    found = find_mirrors(graph, claims, all_mirrors(graph))[0]
    return np.bincount(found, minlength=len(claims.relation)) > 0


def _fields(queries: pl.DataFrame) -> dict[str, Any]:
    columns = [queries[name].to_numpy() for name in ("rank", "baseline", "fact")]
    figures, assessment = ranking_figures(*columns)
    return {"queries": len(queries), **flat(figures), "verdict": assessment.verdict}


def _grouped(queries: pl.DataFrame, *keys: str) -> list[dict[str, Any]]:
    groups = queries.sort(keys).partition_by(keys, as_dict=True)
    return [{**dict(zip(keys, key, strict=True)), **_fields(rows)} for key, rows in groups.items()]


def _listed_share(scorer: Scorer, test: Facts, known: Facts | None) -> float:
    """Of the facts that the model takes to be missing, the share that is known to be true."""
    graph, relations = scorer.facts, np.unique(test.aligned(scorer.facts.schema).relation)
    claims = (test if known is None else test.joined(known)).within(graph).claims()
    count = (np.isin(claims.relation, relations) & (graph.find(claims) == ABSENT)).sum()
    assumed = scorer.missing_per_fact * scorer.constraints.statistics.facts[relations].sum()
    return min(1.0, count / assumed) if assumed else 1.0


def _worst(
    facts: Facts, held_out: HeldOut, ranked: Ranked, probability: np.ndarray
) -> tuple[list[dict[str, Any]], Claims]:
    """The likeliest wrong top answers, one for each query about known entities."""
    schema, queries = facts.schema, held_out.queries
    expected = Claims(schema.slot_relation[queries.slot], queries.arguments)
    wrong = np.flatnonzero(~ranked.right & (ranked.top != ABSENT) & expected.complete(schema))
    wrong = wrong[np.unique(query_keys(schema, *queries.take(wrong)), return_index=True)[1]]
    wrong = wrong[np.argsort(-probability[wrong], kind="stable")[:WORST]]
    errors, named = [], facts.name(expected.take(wrong)).iter_rows()
    for i, (relation, names) in zip(wrong.tolist(), named, strict=True):
        position = schema.slot_position[queries.slot[i]]
        names = [name and shown(facts, name) for name in names]
        right, names[position] = names[position], None
        errors.append(
            {
                "query": format_query(relation, names),
                "top_answer": shown(facts, facts.entities[int(ranked.top[i])]),
                "probability": float(probability[i]),
                "test_answer": right,
                "its_rank": int(ranked.rank[i]) if np.isfinite(ranked.rank[i]) else None,
            }
        )
    return errors, queries.take(wrong).answered(schema, ranked.top[wrong])
