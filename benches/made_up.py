"""Text in no language, with a language's spread of common and rare words."""

import numpy as np

LETTERS = str.maketrans("0123456789", "bdfgklmnpt")
VOCABULARY = ["a".join(str(rank)).translate(LETTERS) + "o" for rank in range(50_000)]
random = np.random.default_rng(1)


def words(count: int) -> str:
    return " ".join(VOCABULARY[rank] for rank in (random.zipf(1.2, count) % len(VOCABULARY)).tolist())
