"""The words of texts, in any script, without a dictionary or a model."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..store import encode_names, places_in_runs, run_starts, stable_sort, vocabulary_of

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_TOKEN = rf"[\w--[_{_UNSPACED}]]+|[{_UNSPACED}]\p{{M}}*"
# A few words, up to the end or a mark such as the comma in `dog, a domestic animal`.
_TITLE = r"^\s*((?:[^\s,:;(]+\s+){0,5}?[^\s,:;(]{1,40})\s*(?:$|[,:;(]|\s[-\u2013\u2014]\s)"
_FEWEST_BYTES = 3  # of a word in UTF-8: three Latin letters, or one Korean syllable
_STEM = 7  # letters by which words are told apart; WordNet validated best with 7 and 8
_TEXTS_AT_ONCE = 100_000  # their words take some tens of megabytes as text


class Words(NamedTuple):
    """A row for each word of each text, in their order. Words that start alike count as one."""

    text: np.ndarray
    word: np.ndarray
    in_title: np.ndarray
    vocabulary: pl.Series  # the commonest form of each word


def find_words(texts: pl.Series) -> Words:
    starts = range(0, max(1, len(texts)), _TEXTS_AT_ONCE)
    pieces = [_forms(texts.slice(start, _TEXTS_AT_ONCE), start) for start in starts]
    forms = pl.concat([piece.vocabulary for piece in pieces]).unique().sort()
    form = np.concatenate([encode_names(piece.vocabulary, forms)[piece.word] for piece in pieces])
    text, in_title = (np.concatenate([piece[i] for piece in pieces]) for i in (0, 2))
    stem = vocabulary_of(forms.str.slice(0, _STEM))[1]
    by_use = np.lexsort((-np.bincount(form, minlength=len(forms)), stem))
    return Words(text, stem[form], in_title, forms.gather(by_use[run_starts(stem[by_use])]))


def first_uses(keys: np.ndarray) -> np.ndarray:
    """A mask of the keys that have not come up before."""
    keys, order = stable_sort(keys)
    mask = np.zeros(len(keys), bool)
    mask[order[run_starts(keys)]] = True
    return mask


def _forms(texts: pl.Series, start: int) -> Words:
    """In a script without spaces, each two characters in a row count as a word."""
    text, form = pl.col("text"), pl.col("form")
    lower = texts.alias("lower").str.normalize("NFKC").str.to_lowercase().to_frame()
    tokens = lower.with_row_index("text", start).select(
        "text",
        form=pl.col("lower").str.extract_all(_TOKEN),
        title=pl.col("lower").str.extract(_TITLE).str.count_matches(_TOKEN).fill_null(0),
    )
    tokens = tokens.explode("form").drop_nulls()
    place = places_in_runs(tokens["text"].to_numpy())
    tokens = tokens.with_columns(in_title=pl.Series(place) < pl.col("title"))
    if lower["lower"].str.contains(f"[{_UNSPACED}]").any():
        unspaced = form.str.contains(f"^[{_UNSPACED}]")
        goes_on = unspaced & unspaced.shift(-1) & (text == text.shift(-1))
        tokens = tokens.with_columns(pl.when(goes_on).then(form + form.shift(-1)).otherwise(form))
    tokens = tokens.filter(form.str.len_bytes() >= _FEWEST_BYTES)
    vocabulary, ids = vocabulary_of(tokens["form"])
    return Words(tokens["text"].to_numpy(), ids, tokens["in_title"].to_numpy(), vocabulary)
