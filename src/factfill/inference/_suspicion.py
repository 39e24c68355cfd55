"""How likely each given fact is to be an error.

That a fact is hard to predict does not make it wrong: so are most facts about rare entities. So
errors are planted in copies of the graph, and boosted trees learn what tells them from given facts.
"""

from typing import NamedTuple

import numpy as np

from ..kernels import number_rows
from ..progress import silence
from ..store import ABSENT, Claims, EncodedQueries, Facts, Lists, find_groups, run_starts
from ._directions import directions
from ._logits import top_answers
from ._ranker import FittedRanker, Ranker, rank_in_batches

FEWEST_JUDGED = 40  # facts; fewer are too few to learn what a sound one looks like
_WRONG = 0.01  # the share of the facts that are taken to be wrong before they are looked at
_PLANTED, _MOST_COPIES, _PLANTED_SHARE = 1500, 16, 0.04  # more in one copy would blur its rules
_FROM_ANYWHERE = 0.1  # of the planted entities; the others come from the same slot
_SOUND_PER_ERROR = 4  # given facts to learn from
_RISING = 5  # features that are never held against a fact for being higher
_LIKELY_RIVAL, _FAR_LIKELIER = 0.2, 10  # its share of the softmax, and that over the claim's
_FOLDS = 4
_UNSEEN = 0.05  # facts in a slot that an entity with none there is credited with


class _Examples(NamedTuple):
    """From a copy of the graph with errors in it. Each is a given fact, or has replaced one."""

    fact: np.ndarray  # an index into the claims that are judged
    sound: np.ndarray
    features: np.ndarray


def given_log_odds(ranker: FittedRanker, claims: Claims) -> np.ndarray:
    """That each of these given facts is right. No fact is judged by trees that learned from it."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    rng, count = np.random.default_rng(0), len(claims.relation)
    given, at_once = _features(ranker, claims), int(np.clip(_PLANTED_SHARE * count, 1, _PLANTED))
    with silence():
        copies = [
            _planted(ranker, claims, at_once, rng)
            for _ in range(min(_MOST_COPIES, _PLANTED // at_once))
        ]
    fact, sound, features = map(np.concatenate, zip(*copies, strict=True))
    # For each relation: its size, and how often its facts are among the least expected.
    odd, sizes = given[:, 0] < np.quantile(given[:, 0], 0.15), np.bincount(claims.relation)
    usual = np.c_[sizes, (np.bincount(claims.relation, odd) + 5 * odd.mean()) / (sizes + 5)][
        claims.relation
    ]
    given, features = np.c_[given, usual], np.c_[features, usual[fact]]
    fold, result = rng.permutation(count) % _FOLDS, np.zeros(count)
    for number in range(_FOLDS):
        used = ~sound | (fold[fact] != number)
        trees = HistGradientBoostingClassifier(
            max_depth=3,
            min_samples_leaf=int(np.clip((~sound).sum() // 16, 2, 30)),
            l2_regularization=3,
            monotonic_cst=[1] * _RISING + [0] * (given.shape[1] - _RISING),
            early_stopping=False,
        )
        if not sound.all():
            odds = trees.fit(features[used], sound[used]).decision_function(given[fold == number])
            result[fold == number] = odds - np.log(sound[used].sum() / (~sound).sum())
    # The trees' steps leave ties, which the first feature breaks.
    return result + np.log((1 - _WRONG) / _WRONG) + 0.01 * given[:, 0]


def _planted(
    ranker: FittedRanker, claims: Claims, count: int, rng: np.random.Generator
) -> _Examples:
    """About so many errors, and sound facts of the same copy, so that only the errors differ."""
    facts, order = ranker.facts, rng.permutation(len(claims.relation))
    chosen, sound = order[:count], order[count : count * (1 + _SOUND_PER_ERROR)]
    relation, arguments = claims.take(chosen)
    by_relation = Lists.grouped(len(facts.sizes), claims.relation, np.arange(len(claims.relation)))
    donor = by_relation.values[
        rng.integers(by_relation.start[relation], by_relation.stop[relation])
    ]
    position = rng.integers(facts.schema.arity[relation])
    anywhere = (rng.random(count) < _FROM_ANYWHERE) | (facts.schema.arity[relation] == 1)
    arguments[np.arange(count), position] = np.where(
        anywhere, rng.integers(facts.real_entities, size=count), claims.arguments[donor, position]
    )
    errors = Claims(relation, arguments)
    first = np.unique(number_rows(np.column_stack(errors))[1], return_index=True)[1]
    new = first[facts.find(errors.take(first)) == ABSENT]
    copy = facts.without(facts.find(claims.take(chosen[new])))
    copy = copy.joined(Facts.from_claims(facts.schema, facts.entities, errors.take(new)))
    examples = Claims.joined([claims.take(sound), errors.take(new)])
    features = _features(ranker.on(copy.aligned(facts.schema)), examples)
    return _Examples(np.append(sound, chosen[new]), np.arange(len(features)) < len(sound), features)


def _features(ranker: Ranker, claims: Claims) -> np.ndarray:
    """Of facts that are each hidden from themselves. The first few rise as one looks sounder."""
    facts = ranker.facts
    claim, queries, inputs, _ = directions(ranker, claims)
    entity, others = queries.answers(facts.schema), _other_facts(facts, queries, given=True)
    lift = inputs[:, 0] - _log_base_rate(facts, queries, others)
    starts = np.flatnonzero(run_starts(claim))
    by_direction = np.c_[lift, inputs[:, 0], others, facts.degree[entity], inputs[:, 1:4]]
    low, high = (pick.reduceat(by_direction, starts) for pick in (np.minimum, np.maximum))
    mean = np.add.reduceat(lift, starts) / np.bincount(claim)
    return np.c_[mean, low[:, :2], high[:, :2], low[:, 2:], high[:, 2:]]


def _other_facts(facts: Facts, queries: EncodedQueries, given: np.ndarray | bool) -> np.ndarray:
    """How many each query's own answer has in the asked slot, apart from a `given` one."""
    group = find_groups(facts.graph, queries.answers(facts.schema), queries.slot)
    return facts.graph.group_size[group] * (group != ABSENT) - given


def _log_base_rate(facts: Facts, queries: EncodedQueries, others: np.ndarray) -> np.ndarray:
    return np.log(
        (others + _UNSEEN) / np.maximum(facts.sizes[facts.schema.slot_relation[queries.slot]], 1)
    )


class Rivals(NamedTuple):
    """For each claim, the best change of one argument."""

    claims: Claims
    position: np.ndarray
    share: np.ndarray  # of the softmax of the query for that position; 0 if there is no rival
    own_share: np.ndarray  # the same for the claim's own argument
    lift: np.ndarray  # the most by which any of its arguments tops its base rate, in nats

    @property
    def clear(self) -> np.ndarray:
        """A mask of those that are likely, and far likelier than the claim."""
        return (self.share >= _LIKELY_RIVAL) & (self.share >= _FAR_LIKELIER * self.own_share)


def find_rivals(ranker: Ranker, claims: Claims) -> Rivals:
    """A claim that is among the facts is hidden from itself."""
    facts, (claim, queries) = ranker.facts, claims.queries(ranker.facts.schema)
    ids, own = facts.find(claims)[claim], queries.answers(facts.schema)
    rival, (log_share, own_log_share) = own.copy(), np.full((2, len(claim)), -np.inf)
    for batch, logits in rank_in_batches(ranker, queries, hidden=Lists.at_most_one(ids)):
        total = np.nan_to_num(logits.log_normaliser(), neginf=0)
        own_log_share[batch] = logits.of(own[batch]) - total
        query, entity, logit = (column[::-1] for column in top_answers(logits, 2))
        other = (entity != own[batch[query]]) & (entity < facts.real_entities)
        at = batch[query[other]]
        rival[at], log_share[at] = entity[other], (logit - total[query])[other]
    lift = own_log_share - _log_base_rate(
        facts, queries, _other_facts(facts, queries, ids != ABSENT)
    )
    # A query with many answers is sure of its best one, and yet has nothing against another.
    strength = log_share - np.log1p(facts.answers(queries).sizes - (ids != ABSENT))
    starts = np.flatnonzero(run_starts(claim))
    best = np.lexsort((-strength, claim))[starts]
    changed = queries.take(best).answered(facts.schema, rival[best])
    shares = np.exp(log_share[best]), np.exp(own_log_share[best])
    return Rivals(
        changed,
        facts.schema.slot_position[queries.slot[best]],
        *shares,
        np.maximum.reduceat(lift, starts),
    )
