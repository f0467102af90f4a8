"""Error rates in which case, punctuation and the spelling of numbers count for nothing."""

from collections.abc import Sequence
from dataclasses import replace

from pyspeech.errors import UserError
from pyspeech.scoring import wer
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.whisper.settings import WhisperConfig
from pyspeech.tokens.normalisation import check_language, normalise


class NormalisedScorer:
    """Whisper writes `Hello, 2 worlds.` where a corpus has `HELLO TWO WORLDS`."""

    def __init__(self, config: WhisperConfig) -> None:
        self._language: str | None = config.model.language
        try:
            check_language(self._language)
        except UserError:  # Whisper has languages whose numbers cannot be spelled.
            self._language = None
        given = Scorer.of(config.score)
        renamed = {" ".join(self._plain([k])): self._plain(v) for k, v in given.renamed.items()}
        self._map, self.scorer = replace(given, renamed=renamed), replace(given, renamed={})

    def _plain(self, words: Sequence[str]) -> list[str]:
        return normalise(" ".join(wer.scored_words(words)), self._language).lower().split()

    def words(self, words: Sequence[str]) -> list[str]:
        """A reference or a hypothesis as it is scored: normalised, then renamed by `score.map`."""
        return self._map.mapped(self._plain(words))

    def table(self, transcripts: wer.Transcripts) -> dict[str, list[str]]:
        return {utterance: self.words(words) for utterance, words in transcripts.items()}
