"""Each text's nearest others, by the weighted words that they share."""

import numpy as np

from ...compiling import kernel
from ...store import Lists
from ..threads import in_parallel, thread_count

_MOST_STEPS = 1200  # other texts that one looks at, through its rarest words first


def most_alike(words: Lists, texts: Lists, weight: np.ndarray, count: int) -> np.ndarray:
    """[texts, count]: by cosine, the best first, and -1 where there are fewer.

    `words` has each text's words, the rarest first, and `texts` each word's texts.
    """
    size, (text, word) = len(words.start), words.pairs()
    inverse_length = np.maximum(np.bincount(text, weight[word], size), 1e-9) ** -0.5
    found = np.full((size, count), -1, np.int32)

    def work(first: int, last: int) -> None:
        scratch = np.zeros(size, np.float32), np.empty(size, np.int32), np.empty(count)
        _find(words, texts, weight, inverse_length, first, last, found, *scratch)

    in_parallel(work, size, thread_count())
    return found


@kernel
def _find(
    words: Lists,
    texts: Lists,
    weight: np.ndarray,
    inverse_length: np.ndarray,
    first: int,
    last: int,
    found: np.ndarray,
    shared: np.ndarray,
    met: np.ndarray,
    best: np.ndarray,
) -> None:
    for text in range(first, last):
        count = steps = 0
        for at in range(words.start[text], words.stop[text]):
            word = words.values[at]
            if steps > _MOST_STEPS:
                break
            steps += texts.stop[word] - texts.start[word]
            for member in range(texts.start[word], texts.stop[word]):
                other = texts.values[member]
                if shared[other] == 0:
                    met[count], count = other, count + 1
                shared[other] += weight[word]
        for place in range(len(best)):
            best[place] = 0
        for i in range(count):
            other, place = met[i], len(best) - 1
            score, shared[other] = shared[other] * inverse_length[other], 0
            if other != text and score > best[place]:
                while place and score > best[place - 1]:
                    best[place], found[text, place] = best[place - 1], found[text, place - 1]
                    place -= 1
                best[place], found[text, place] = score, other
