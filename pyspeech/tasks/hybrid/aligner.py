"""A trained hybrid as a forced aligner."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from pyspeech.graphs import kaldi_lang
from pyspeech.graphs.alignment import Span
from pyspeech.graphs.lexicon import Lexicon, Pronunciation, plain_phone
from pyspeech.graphs.states import States
from pyspeech.inference.runner import Outputs
from pyspeech.inference.word_times import ForcedAligner, Loud
from pyspeech.search.hmm_alignment import HmmAligner
from pyspeech.storage import textfile
from pyspeech.tasks.base.recognition.graph_files import read_added_lexicon
from pyspeech.tasks.hybrid.pronouncer import LETTERS_FILE, Pronouncer
from pyspeech.tasks.hybrid.settings import HybridConfig
from pyspeech.tokens.typed_text import bare

log = logging.getLogger(__name__)

_BETWEEN_WORDS = re.compile(r"[-/\\]|\.\.")


class HybridAligner(ForcedAligner):
    timing = "hmm"

    def __init__(self, config: HybridConfig, folder: Path) -> None:
        self._settings = config.targets
        self._states = States.read(folder / "states.json")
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

    def align(
        self, words: Sequence[str], outputs: Outputs, loud: Loud, *, gaps: bool = False
    ) -> list[list[Span]] | None:
        aligner = HmmAligner(self._pronounced(words), self._states)
        if (found := aligner.phones(words, outputs["log_likelihoods"], gaps=gaps)) is None:
            return None
        step = self._settings.subsampling
        return [
            [
                Span(plain_phone(phone, word), start * step, min(end * step, len(loud)))
                for phone, start, end in phones
            ]
            for word, phones in zip(words, found, strict=True)
        ]
