"""Generated graphs with power-law degrees, for the benchmarks of scale."""

from pathlib import Path

import numpy as np
import polars as pl


def write_skewed(path: Path, facts: int) -> None:
    """About this many triples, over a fifth as many entities, in six relations with two rules.

    The i-th most popular entity is drawn in proportion to i^(-2/3). People `live` in places, one of
    which has over half of them, and most `speak` the `language` of their place.
    """
    rng, people = np.random.default_rng(0), facts // 5
    places = people // 100 + 2

    def popular(size: int, count: int, power: int = 3) -> np.ndarray:
        return (size * rng.random(count) ** power).astype(int)

    def table(
        relation: str, head: tuple[str, np.ndarray], tail: tuple[str, np.ndarray]
    ) -> pl.DataFrame:
        ends = (f"/m/{kind}_" + pl.Series(ids).cast(pl.String) for kind, ids in (head, tail))
        return pl.DataFrame({"head": next(ends), "relation": relation, "tail": next(ends)})

    everyone, home = np.arange(people), popular(places, people, 18)
    language, speakers = (
        popular(places // 4 + 2, places),
        rng.permutation(people)[: people * 9 // 10],
    )
    fans, idols = rng.integers(people, size=people), popular(people, people)
    tables = [
        table("lives", ("person", everyone), ("place", home)),
        table("language", ("place", np.arange(places)), ("language", language)),
        table("speaks", ("person", speakers), ("language", language[home[speakers]])),
        table("follows", ("person", fans), ("person", idols)),
        table("followed_by", ("person", idols[speakers]), ("person", fans[speakers])),
        table("met", *(("person", popular(people, people * 6 // 5, power)) for power in (3, 1))),
    ]
    pl.concat(tables).write_csv(path, separator="\t")
