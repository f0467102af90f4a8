"""Where a hybrid's pronunciations come from: a lexicon, a model learned from it, or letters."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyspeech.errors import some
from pyspeech.graphs import letters
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.lexicon_entries import is_headword
from pyspeech.lm.pronunciation import PronunciationModel

log = logging.getLogger(__name__)

LETTERS_FILE = "letters.txt"
"""In a model that was trained without a lexicon, in place of lexicon.txt."""
GUESSES_FILE = "guessed_lexicon.txt"


@dataclass(frozen=True)
class Pronouncer:
    lexicon: Lexicon
    guesses: bool = False
    letters: Collection[str] | None = None
    """Those of the training transcripts, if the model has them in place of phones."""

    @cached_property
    def _model(self) -> PronunciationModel:
        spoken = self.lexicon.spoken_words()
        return PronunciationModel.train({w: self.lexicon.pronunciations[w] for w in spoken})

    def missing(self, words: Iterable[str]) -> Lexicon:
        """Pronounce those of the words that the lexicon lacks, as far as that can be done."""
        wanted = set(words)
        lacking = wanted.difference(self.lexicon.for_words(wanted).pronunciations)
        lacking = set(filter(is_headword, lacking))
        if self.letters is not None:
            return letters.spell(lacking, self.letters)
        found = self._model.pronounce(sorted(lacking)) if self.guesses and lacking else {}
        return Lexicon({word: (phones,) for word, phones in found.items() if phones})

    def list_guesses(self, guessed: Lexicon, folder: Path, shown: Path, whose: str) -> None:
        """Write guesses into a folder, which the user will find as `shown`."""
        if guessed.pronunciations and self.letters is None:
            guessed.write(folder / GUESSES_FILE)
            log.warning(
                "Guessed how to pronounce %d words of %s that the lexicon lacks: %s. "
                "Check them in %s, and put any corrections in the lexicon",
                len(guessed.pronunciations),
                whose,
                some(guessed.pronunciations),
                shown / GUESSES_FILE,
            )
