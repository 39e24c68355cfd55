"""Showing entities to people: by their display names, and words as words."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from ..store import ALIKE, MARK, Attribute, Facts, is_word, plain_entity


def name_attribute(facts: Facts) -> Attribute | None:
    """Of several, the one that is called `name`. Otherwise each entity takes its first."""
    found = {key.casefold(): x for key, x in facts.attributes.items() if x.type == "name"}
    return found.get("name") or (_merged(*found.values()) if found else None)


@lru_cache(1)
def _merged(*attributes: Attribute) -> Attribute:
    rows = pl.concat(pl.DataFrame({"entity": x.entity, "value": x.value}) for x in attributes)
    return Attribute("name", *rows.sort("entity", maintain_order=True))


def display_names(attribute: Attribute, entities: pl.Series) -> pl.Series:
    """Null for an entity that has none. Of several, it is the first in the alphabet."""
    at = attribute.entity.search_sorted(entities.fill_null(""), "left")
    at = at.clip(upper_bound=len(attribute.entity) - 1)
    named = pl.when(attribute.entity.gather(at) == entities).then(attribute.value.gather(at))
    return pl.select(named).to_series()


def shown(facts: Facts, entity: str) -> str:
    """`Ann Lee [p17]` for an entity with a display name, and “dog” for a word."""
    if (plain := plain_entity(entity)) != entity:
        return f"“{plain}”" if is_word(entity) else plain
    attribute = name_attribute(facts)
    name = attribute and display_names(attribute, pl.Series([entity]))[0]
    return f"{name} [{entity}]" if name and name != entity else entity


def entities_called(facts: Facts, names: pl.Series) -> dict[str, list[str]]:
    """The entities that have each of these display names."""
    if (attribute := name_attribute(facts)) is None:
        return {}
    rows = pl.DataFrame({"name": attribute.value, "entity": attribute.entity})
    found = rows.filter(pl.col("name").is_in(names.implode())).group_by("name").all()
    return dict(found.iter_rows())


def shared_words(facts: Facts, chain: Sequence[int], start: int) -> list[int]:
    """The ids of these facts, with two facts of one word in place of each link of alike texts."""
    graph, result, before = facts.graph, list[int](), [start]
    for fact, (relation, row) in zip(
        chain, zip(*facts.claims(np.array(chain, int)), strict=True), strict=True
    ):
        ends, links = sorted(row[:2].tolist(), key=lambda end: end not in before), []
        if facts.schema.names[relation].endswith(MARK + ALIKE):
            for start, stop in graph.group_links[graph.entity_groups[np.c_[ends, np.add(ends, 1)]]]:
                links.append(
                    dict(
                        zip(
                            graph.link_entity[start:stop].tolist(),
                            graph.link_fact[start:stop].tolist(),
                            strict=True,
                        )
                    )
                )
        words = (
            [x for x in links[0].keys() & links[1].keys() if is_word(facts.entities[x])]
            if links
            else []
        )
        word = min(words, key=lambda x: (facts.degree[x], x), default=None)
        result += [fact] if word is None else [own[word] for own in links]
        before = row.tolist()
    return result
