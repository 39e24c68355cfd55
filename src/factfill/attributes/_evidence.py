"""The facts that stand for each type of attribute."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ..errors import InputError
from ..store import (
    ABSENT,
    ALIKE,
    Attribute,
    Facts,
    Lists,
    Schema,
    class_names,
    encode_names,
    evidence_relation,
    places_in_runs,
    stable_sort,
    value_names,
    vocabulary_of,
    word_names,
)
from ._words import find_words, first_uses

_MOST_SHARING = 400  # entities of one word; a network does not follow a much larger group
_COPY_SIZE = 64  # a more frequent word is divided into copies with about so many entities
_MOST_WORDS, _MOST_FREQUENT = 16, 2  # of a text: its rarest words, and frequent ones among them
_STOP_SHARE = 0.5  # a word of more than this share of the texts says nothing
# A definition tends to start with the kind of thing, so its first rare words have their own roles.
_ROLES = "title_word", "first_word", "second_word", "word"
_ALIKE = 4  # texts that one is linked to directly, so that a rule of two steps can use its words
_NEAREST, _NEAR = 2, 6  # neighbours of a vector, in two relations
_MOST_VECTORS = 200_000  # all pairs are compared, which takes minutes for so many
_COMPARED_AT_ONCE = 1 << 24


class Pairs(NamedTuple):
    """The facts of one relation. A head is an entity, and a tail an index into `names`."""

    relation: str
    head: np.ndarray
    tail: np.ndarray
    names: pl.Series


def evidence_of(facts: Facts, name: str) -> list[Pairs]:
    """The relations that stand for one of the facts' attributes."""
    attribute = facts.attributes[name]
    owners = attribute.owners(facts.entities)
    if attribute.is_ordered:
        values, tail = np.unique(attribute.value.to_numpy(), return_inverse=True)
        return [Pairs(evidence_relation(name), owners, tail, value_names(values, attribute.type))]
    if attribute.type == "class":
        classes, tail = vocabulary_of(attribute.value)
        names = classes if _are_entities(classes, facts) else class_names(classes)
        return [Pairs(evidence_relation(name), owners, tail, names)]
    return list((_neighbours if attribute.type == "vector" else _words)(name, attribute, owners))


def with_evidence(facts: Facts, evidence: Iterable[Pairs]) -> Facts:
    """Real entities and relations keep their numbers, unless a class names a new entity."""
    evidence = sorted((x for x in evidence if len(x.head)), key=lambda pairs: pairs.relation)
    if not evidence:
        return facts
    lists = {id(facts.entities): facts.entities} | {id(x.names): x.names for x in evidence}
    names, number = vocabulary_of(pl.concat(lists.values()))
    numbers = dict(
        zip(lists, np.split(number, np.cumsum(list(map(len, lists.values())))), strict=False)
    )
    ends = [np.c_[number[x.head], numbers[id(x.names)][x.tail]].ravel() for x in evidence]
    relation = np.arange(len(evidence), dtype=np.int32).repeat([len(x.head) for x in evidence])
    schema = Schema(tuple(pairs.relation for pairs in evidence), (2,) * len(evidence))
    return facts.joined(Facts(schema, names, relation, np.concatenate(ends)))


def with_classes_as_facts(facts: Facts, wanted: Iterable[str]) -> Facts:
    """The class attributes among `wanted` become relations like any other, and can be asked for."""
    for name in wanted:
        if name in facts.attributes and (attribute := facts.attributes[name]).type == "class":
            classes, tail = vocabulary_of(attribute.value)
            if classes.str.contains(r"^\d+$").all():  # class 1 is not entity 1
                clash = (encode_names(classes, facts.entities) != ABSENT).any()
                classes = f"{name}:" + classes if clash else classes
            pairs = Pairs(name, attribute.owners(facts.entities), tail, classes)
            others = {key: value for key, value in facts.attributes.items() if key != name}
            facts = with_evidence(facts.described(others), [pairs])
    return facts


def _are_entities(classes: pl.Series, facts: Facts) -> bool:
    """Whether a column such as `city` names entities of the graph. Numbers would by chance."""
    found = encode_names(classes, facts.entities) != ABSENT
    return bool(found.mean() > 0.5) and not classes.str.contains(r"^\d+$").all()


def _words(name: str, attribute: Attribute, owners: np.ndarray) -> Iterator[Pairs]:
    """Links to the rarest words that each entity shares, and to the texts most like its own."""
    text, word, in_title, vocabulary = find_words(attribute.value)
    first = first_uses(owners[text].astype(np.int64) * len(vocabulary) + word)
    text, word, in_title = text[first], word[first], in_title[first]
    uses = np.bincount(word, minlength=len(vocabulary))
    frequent = uses > _MOST_SHARING
    kept = (uses <= max(_NEAR, _STOP_SHARE * len(owners)))[word]
    text, word, in_title = text[kept], word[kept], in_title[kept]
    early = ~in_title & ~frequent[word]
    role = np.where(in_title, 0, len(_ROLES) - 1)
    role[early] = np.minimum(1 + places_in_runs(text[early]), len(_ROLES) - 1)

    order = stable_sort(text.astype(np.int64) * (len(owners) + 1) + uses[word])[1]
    order = order[uses[word[order]] > 1]
    kept, common = places_in_runs(text[order]) < _MOST_WORDS, frequent[word[order]]
    kept[common] &= places_in_runs(text[order[common]]) < _MOST_FREQUENT
    text, word, role = (column[order[kept]] for column in (text, word, role))

    copies = np.where(frequent, -(-np.bincount(word, minlength=len(uses)) // _COPY_SIZE), 1)
    copies *= np.bincount(word, minlength=len(uses)) > 0
    tail = (copies.cumsum() - copies)[word]
    tail += np.random.default_rng(0).integers(copies[word])
    of_word = np.arange(len(uses)).repeat(copies)
    names = word_names(vocabulary.gather(of_word), pl.Series(places_in_runs(of_word)))
    for i, called in enumerate(_ROLES):
        yield Pairs(
            evidence_relation(name, called), owners[text[role == i]], tail[role == i], names
        )

    from ..kernels.words import most_alike  # loads Numba

    rarity = np.log(len(owners) / uses[of_word].clip(1, len(owners) - 0.5)) ** 2
    lists = Lists.grouped(len(owners), text, tail), Lists.grouped(len(of_word), tail, text)
    alike = most_alike(*lists, rarity, _ALIKE)
    text, other = (alike >= 0).nonzero()[0], alike[alike >= 0]
    apart = owners[text] != owners[other]
    yield Pairs(evidence_relation(name, ALIKE), owners[text[apart]], other[apart], attribute.entity)


def _neighbours(name: str, attribute: Attribute, owners: np.ndarray) -> Iterator[Pairs]:
    """Each entity is linked to those whose vectors are most like its own, by cosine."""
    if len(owners) > _MOST_VECTORS:
        raise InputError(f"{name!r} has {len(owners):,} vectors; the most is {_MOST_VECTORS:,}.")
    vectors, count = attribute.value.to_numpy(), min(_NEAR, len(owners) - 1)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    nearest, step = [], _COMPARED_AT_ONCE // len(vectors)
    for first in range(0, len(vectors), step):
        distance = vectors[first : first + step] @ -vectors.T
        np.fill_diagonal(distance[:, first:], np.inf)
        best = distance.argpartition(count, axis=1)[:, :count]
        ranks = np.take_along_axis(distance, best, 1).argsort(axis=1)
        nearest.append(np.take_along_axis(best, ranks, 1))
    for role, tails in zip(
        ("nearest", "near"), np.hsplit(np.vstack(nearest), [_NEAREST]), strict=True
    ):
        heads = owners.repeat(tails.shape[1])
        yield Pairs(evidence_relation(name, role), heads, tails.ravel(), attribute.entity)
