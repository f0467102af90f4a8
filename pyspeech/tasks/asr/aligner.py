"""A trained model's CTC output as a forced aligner."""

import re
from collections.abc import Sequence
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.graphs.alignment import Span
from pyspeech.graphs.kaldi_lang import read_lexicon
from pyspeech.inference.runner import Outputs
from pyspeech.inference.word_times import ForcedAligner, Loud, widen
from pyspeech.search.ctc_alignment import align_tokens
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tokens.vocabulary import UNKNOWN_ID, Vocabulary

# A model that spells could take these for part of a word: a dash, an ellipsis or a slash between
# two words, and a quotation mark that looks like an apostrophe.
_NOT_ONE_WORD = re.compile(r"\w\W{0,3}(--|\.\.|[–—…/])\W{0,3}\w|^'|'$")


class CtcAligner(ForcedAligner):
    timing = "ctc"

    def __init__(self, config: AsrConfig, vocabulary: Vocabulary) -> None:
        self._config, self._vocabulary = config, vocabulary
        self.takes_lexicon = config.tokens.kind == "phones"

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

    def align(
        self, words: Sequence[str], outputs: Outputs, loud: Loud, *, gaps: bool = False
    ) -> list[list[Span]] | None:
        known = self._vocabulary.spellings(set(words))
        spellings = [known.get(word, [(UNKNOWN_ID,)]) for word in words]
        log_probs = outputs["log_probs.0"]
        peaks = align_tokens(spellings, self._vocabulary.separator, log_probs, gaps=gaps)
        if peaks is None:
            return None
        step = self._config.input.skip * self._config.model.subsampling
        names = self._vocabulary.tokens
        spans = [
            [Span(names[n], start * step, min(end * step, len(loud))) for n, start, end in word]
            for word in peaks
        ]
        return widen(spans, loud)
