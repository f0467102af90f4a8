"""A trained hybrid as a forced aligner."""

from collections.abc import Sequence
from pathlib import Path

from pyspeech.graphs.alignment import Span
from pyspeech.graphs.lexicon import Lexicon, plain_phone
from pyspeech.graphs.states import States
from pyspeech.inference.runner import Outputs
from pyspeech.inference.word_times import ForcedAligner, Loud
from pyspeech.search.hmm_alignment import HmmAligner
from pyspeech.tasks.hybrid.settings import HybridConfig


class HybridAligner(ForcedAligner):
    timing = "hmm"

    def __init__(self, config: HybridConfig, folder: Path) -> None:
        self._settings = config.targets
        self._states = States.read(folder / "states.json")
        self._lexicon = Lexicon({})
        strip_stress = config.targets.strip_stress
        self._add(Lexicon.read_stored(folder / "lexicon.txt", strip_stress=strip_stress))
        if config.targets.unknown_word:
            self._lexicon = self._lexicon.with_unknown(config.targets.unknown_word)

    def add_lexicon(self, path: Path) -> None:
        self._add(Lexicon.read(path, strip_stress=self._settings.strip_stress))

    def _add(self, more: Lexicon) -> None:
        more = more.with_own_phones(self._settings.own_phones)
        self._lexicon = Lexicon({**self._lexicon.pronunciations, **more.pronunciations})

    def knows(self, word: str) -> bool:
        variants = self._lexicon.for_words([word]).pronunciations.get(word, ())
        return any(map(self._states.covers, variants))

    def align(
        self, words: Sequence[str], outputs: Outputs, loud: Loud, *, gaps: bool = False
    ) -> list[list[Span]] | None:
        aligner = HmmAligner(self._lexicon.for_words(words), self._states)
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
