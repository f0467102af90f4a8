"""A trained model's CTC output as a forced aligner."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.graphs.kaldi_lang import read_lexicon
from pyspeech.inference.runner import Outputs
from pyspeech.inference.word_times import ForcedAligner
from pyspeech.search.ctc_alignment import Spellings, align_tokens, token_scores
from pyspeech.search.forced import Gaps, Part
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tokens.vocabulary import UNKNOWN_ID, Vocabulary

# A model that spells could take these for part of a word: a dash, an ellipsis or a slash between
# two words, and a quotation mark that looks like an apostrophe.
_NOT_ONE_WORD = re.compile(r"\w\W{0,3}(--|\.\.|[–—…/])\W{0,3}\w|^'|'$")


class CtcAligner(ForcedAligner):
    timing = "ctc"

    def __init__(
        self, config: AsrConfig, vocabulary: Vocabulary, graph: Path | None = None
    ) -> None:
        self._config, self._vocabulary = config, vocabulary
        self.graph = graph if vocabulary.lexicon else None
        self.takes_lexicon = config.tokens.kind == "phones"
        self.frames_per_output = config.input.skip * config.model.subsampling

    def add_lexicon(self, path: Path) -> None:
        tokens = self._config.tokens
        if not self.takes_lexicon:
            raise UserError(f"{path}: a lexicon is of no use, as the tokens are {tokens.kind}")
        more = read_lexicon(path, strip_stress=tokens.strip_stress)
        self._vocabulary = self._vocabulary.with_words(more)

    def knows(self, word: str) -> bool:
        unknown = self._vocabulary.tokens[UNKNOWN_ID]
        if self._vocabulary.kind in ("characters", "subwords") and _NOT_ONE_WORD.search(word):
            return word in self._vocabulary.tokens
        return word == unknown or bool(self._vocabulary.spellings([word]))

    def scores(self, outputs: Outputs) -> Matrix:
        return outputs["log_probs.0"]

    def unit_name(self, unit: int, word: str) -> str:
        return self._vocabulary.tokens[unit]

    def spell(self, word: str) -> Sequence[int]:
        return self._spellings([word])[0][0]

    def unit_scores(self, scores: np.ndarray) -> np.ndarray:
        return token_scores(scores, self._vocabulary.separator)

    def force(
        self, words: Sequence[str], scores: np.ndarray, gaps: Gaps = Gaps.NONE
    ) -> list[list[Part]] | None:
        return align_tokens(self._spellings(words), self._vocabulary.separator, scores, gaps)

    def _spellings(self, words: Sequence[str]) -> list[Spellings]:
        known = self._vocabulary.spellings(set(words))
        return [known.get(word, [(UNKNOWN_ID,)]) for word in words]
