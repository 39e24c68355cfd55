"""Simple ways to fill a column, on a row that is joined to its parents and their parents."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import ensemble

from factfill.io.databases import Database, Table

_MOST_CATEGORIES = 255  # scikit-learn's limit; a column with more is taken as an ordered code


def numbers_of(table: Table, name: str) -> tuple[np.ndarray, bool]:
    """A column as numbers, and whether those are codes of classes."""
    type_, values, _ = table.columns[name]
    if name in table.plain_columns and type_ in ("number", "date"):
        return values.to_numpy().astype(float), False
    return table.native(name).rank("dense").cast(float).to_numpy() - 1, True


def joined_row(database: Database, table: Table, without: str, depth: int = 2) -> Iterator[tuple]:
    """For each column of the joined row: its numbers, whether it is a class, and if it is a key."""
    foreign = {key.columns[0]: key for key in table.foreign}
    for name, typed in table.columns.items():
        if name != without and typed.type != "ignore":
            yield *numbers_of(table, name), name in foreign
            if name in foreign and depth and foreign[name].parent != table.name:
                rows = database.parent_rows(table, foreign[name])
                parent = database.tables[foreign[name].parent]
                for values, *kind in joined_row(database, parent, "", depth - 1):
                    yield np.append(values, np.nan)[rows], *kind


def usual(values: pd.Series, is_class: bool) -> float:
    return values.mode().iloc[0] if is_class else values.median()


def within_parent(
    group: np.ndarray, true: np.ndarray, known: np.ndarray, is_class: bool
) -> np.ndarray:
    given = pd.Series(true[known])
    by_group = given.groupby(group[known]).agg(lambda values: usual(values, is_class))
    return pd.Series(group).map(by_group).fillna(usual(given, is_class)).to_numpy()


def errors(guess: np.ndarray, true: np.ndarray, is_class: bool) -> np.ndarray:
    return 1.0 * (guess != true) if is_class else np.abs(guess - true)


def baselines(
    database: Database, table: Table, name: str, blank: np.ndarray
) -> dict[str, np.ndarray]:
    """Each one's errors on the blank rows. The best parent is chosen by those very errors."""
    true, is_class = numbers_of(table, name)
    known, columns = ~blank & ~np.isnan(true), list(joined_row(database, table, name))
    guesses = {"usual": np.full(len(true), usual(pd.Series(true[known]), is_class))}
    parents = [within_parent(x, true, known, is_class) for x, _, is_key in columns if is_key]
    guesses["parent"] = min(
        parents or [guesses["usual"]], key=lambda x: errors(x, true, is_class)[blank].sum()
    )
    columns = [column for column in columns if np.isfinite(column[0][known]).any()]
    features = np.column_stack([values for values, _, _ in columns])
    few = [coded and np.nanmax(values) < _MOST_CATEGORIES for values, coded, _ in columns]
    settings = {"categorical_features": few, "early_stopping": False, "l2_regularization": 1}
    if is_class:
        trees = ensemble.HistGradientBoostingClassifier(max_iter=60, **settings)
    else:
        trees = ensemble.HistGradientBoostingRegressor(loss="absolute_error", **settings)
    guesses["trees"] = trees.fit(features[known], true[known]).predict(features)
    return {key: errors(guess, true, is_class)[blank] for key, guess in guesses.items()}


def forest_on_tracks(database: Database, blank: np.ndarray) -> np.ndarray:
    """The errors of a random forest for Chinook's genres. It also sees the tracks' playlists."""
    tracks, listed = database.tables["Track"], database.tables["PlaylistTrack"]
    playlist, track = (database.parent_rows(listed, key) for key in listed.foreign)
    flags = np.zeros((tracks.rows, playlist.max() + 1))
    flags[track, playlist] = 1
    columns = [values for values, _, _ in joined_row(database, tracks, "GenreId")]
    features, true = (
        np.nan_to_num(np.column_stack([*columns, flags]), nan=-1),
        numbers_of(tracks, "GenreId")[0],
    )
    forest = ensemble.RandomForestClassifier(300, random_state=0).fit(
        features[~blank], true[~blank]
    )
    return errors(forest.predict(features[blank]), true[blank], is_class=True)
