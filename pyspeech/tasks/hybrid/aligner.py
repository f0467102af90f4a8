"""A trained hybrid as a forced aligner."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pyspeech.data.inputs import Matrix
from pyspeech.graphs import kaldi_lang
from pyspeech.graphs.lexicon import SILENCE, Lexicon, Pronunciation, plain_phone
from pyspeech.graphs.states import States
from pyspeech.inference.runner import Outputs
from pyspeech.inference.word_times import ForcedAligner
from pyspeech.search.forced import Gaps, Part
from pyspeech.search.hmm_alignment import HmmAligner
from pyspeech.storage import textfile
from pyspeech.tasks.base.recognition.graph_files import GRAPH, read_added_lexicon
from pyspeech.tasks.hybrid.pronouncer import LETTERS_FILE, Pronouncer
from pyspeech.tasks.hybrid.settings import HybridConfig
from pyspeech.tokens.typed_text import bare

log = logging.getLogger(__name__)

_BETWEEN_WORDS = re.compile(r"[-/\\]|\.\.")


class HybridAligner(ForcedAligner):
    timing = "hmm"

    def __init__(self, config: HybridConfig, folder: Path) -> None:
        self._settings, self.graph = config.targets, folder / GRAPH
        self._states = States.read(folder / States.FILE)
        self._phones = sorted(self._states.trees, key=lambda phone: phone != SILENCE)
        self._units = {phone: number for number, phone in enumerate(self._phones)}
        self._phone_states = [self._states.of_phone(phone) for phone in self._phones]
        self.frames_per_output = config.targets.subsampling
        self.shortest_unit = len(self._states.trees[self._phones[-1]])
        if (folder / LETTERS_FILE).exists():
            letters = set(textfile.words(textfile.read_text(folder / LETTERS_FILE)))
            self._pronouncer = Pronouncer(Lexicon({}), letters=letters)
        else:
            strip_stress = config.targets.strip_stress
            lexicon = Lexicon.read_stored(folder / "lexicon.txt", strip_stress=strip_stress)
            self._pronouncer = Pronouncer(lexicon, config.targets.guess_pronunciations)
        self._lexicon = self._pronouncer.lexicon.with_own_phones(self._settings.own_phones)
        self._guessed: dict[str, tuple[Pronunciation, ...]] = {}
        self._add(read_added_lexicon(folder))
        if config.targets.unknown_word:
            self._lexicon = self._lexicon.with_unknown(config.targets.unknown_word)

    def add_lexicon(self, path: Path) -> None:
        self._add(kaldi_lang.read_lexicon(path, strip_stress=self._settings.strip_stress))

    def _add(self, more: Lexicon) -> None:
        self._lexicon = self._lexicon.updated(more.with_own_phones(self._settings.own_phones))

    def _pronounced(self, words: Sequence[str]) -> Lexicon:
        found = self._lexicon.for_words(words).pronunciations
        if new := {word for word in words if word not in found} - self._guessed.keys():
            guessed = self._pronouncer.missing(new).with_own_phones(self._settings.own_phones)
            self._guessed |= dict.fromkeys(new, ()) | dict(guessed.pronunciations)
            if self._pronouncer.letters is None:
                for word, [phones] in guessed.pronunciations.items():
                    log.warning(
                        "the lexicon lacks %s, so it is taken as %s", word, " ".join(phones)
                    )
        return Lexicon(
            {word: each for word in words if (each := found.get(word) or self._guessed[word])}
        )

    def knows(self, word: str) -> bool:
        # With its punctuation, a word is only looked up, so that `end.` is found as `end`.
        is_plain = word == bare(word) and not _BETWEEN_WORDS.search(word)
        lexicon = self._pronounced([word]) if is_plain else self._lexicon.for_words([word])
        return any(map(self._states.covers, lexicon.pronunciations.get(word, ())))

    def scores(self, outputs: Outputs) -> Matrix:
        return outputs["log_likelihoods"]

    def unit_name(self, unit: int, word: str) -> str:
        return plain_phone(self._phones[unit], word)

    def spell(self, word: str) -> list[int]:
        variants = self._pronounced([word]).pronunciations[word]
        return [self._units[phone] for phone in next(filter(self._states.covers, variants))]

    def unit_scores(self, scores: np.ndarray) -> np.ndarray:
        return np.column_stack([scores[:, states].max(axis=1) for states in self._phone_states])

    def force(
        self, words: Sequence[str], scores: np.ndarray, gaps: Gaps = Gaps.NONE
    ) -> list[list[Part]] | None:
        found = HmmAligner(self._pronounced(words), self._states).phones(words, scores, gaps)
        if found is None:
            return None
        return [[Part(self._units[phone], a, b) for phone, a, b in word] for word in found]
