"""A back-off model as two dicts, read and scored in the plainest way, to check the arrays by."""

from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from hypothesis import strategies as st

from pyspeech.lm.kneser_ney import estimate
from pyspeech.lm.text import Text


@dataclass
class Tables:
    probabilities: dict
    backoffs: dict

    @classmethod
    def read(cls, path):
        """Read a file with tabs between its columns."""
        tables = cls({}, {})
        for line in path.read_bytes().decode().split("\n"):
            if "\t" in line:
                probability, words, *backoff = line.split("\t")
                ngram = tuple(words.split(" "))
                tables.probabilities[ngram] = float(probability)
                if backoff:
                    tables.backoffs[ngram] = float(backoff[0])
        return tables

    @classmethod
    def of(cls, model, folder):
        model.write(folder / "tables.arpa")
        return cls.read(folder / "tables.arpa")

    def arpa(self):
        """The text of a file, with each order's n-grams as unsorted as they came."""
        sizes = Counter(map(len, self.probabilities))
        lines = ["\\data\\", *(f"ngram {n}={size}" for n, size in sizes.items())]
        for order in sorted(sizes):
            lines.append(f"\\{order}-grams:")
            for ngram, probability in self.probabilities.items():
                if len(ngram) == order:
                    lines.append(f"{probability}\t{' '.join(ngram)}\t{self.backoffs.get(ngram, 0)}")
        return "\n".join([*lines, "\\end\\"])

    @property
    def order(self):
        return max(map(len, self.probabilities))

    @property
    def words(self):
        return sorted({ngram[-1] for ngram in self.probabilities} - {"<s>", "</s>"})

    def probability(self, *ngram):
        ngram = ngram[-self.order :]
        if ngram in self.probabilities:
            return 10 ** self.probabilities[ngram]
        if len(ngram) == 1:
            return 0
        return 10 ** self.backoffs.get(ngram[:-1], 0) * self.probability(*ngram[1:])

    def assert_normalised(self):
        for history in product(["<s>", *self.words], repeat=self.order - 1):
            total = sum(self.probability(*history, word) for word in [*self.words, "</s>"])
            assert total == pytest.approx(1, abs=1e-4), history


def texts(words="abc"):
    sentences = st.lists(st.sampled_from(words), max_size=6)
    return st.lists(sentences, min_size=1, max_size=10).filter(any)


def models(words="abc"):
    return st.builds(estimate, texts(words).map(Text.of), st.integers(1, 4))


def zipf_text(random, words, sentences):
    """Sentences in which, as in a language, a word depends on the one before and few are common."""
    for _ in range(sentences):
        steps = random.zipf(1.5, random.integers(1, 9))
        yield [f"w{word % words}" for word in steps + np.append(0, steps[:-1] % 3)]
