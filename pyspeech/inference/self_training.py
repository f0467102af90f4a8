"""A recogniser's confident output, to train on."""

from dataclasses import replace
from functools import cached_property

from pyspeech.inference.runner import Outputs
from pyspeech.inference.transcriber import Transcriber
from pyspeech.inference.transcript import Mismatch, Transcript
from pyspeech.inference.word_times import ForcedAligner
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.tokens.vocabulary import UNKNOWN


class ConfidentTranscriber(Transcriber):
    """Gives each word a confidence: the calibrated one, or else that of its phones or tokens."""

    @cached_property
    def forced_aligner(self) -> ForcedAligner | None:
        """Without one, words have neither exact times nor confidences."""
        return self._recogniser.aligner()

    def _search(self, outputs: Outputs) -> Hypothesis[str]:
        found, aligner = super()._search(outputs), self.forced_aligner
        if found.confidences is not None or not (found.symbols and aligner):
            return found
        scores = aligner.scores(outputs)
        parts = aligner.force(found.symbols, scores)
        return replace(found, confidences=aligner.posteriors(parts, scores) if parts else None)


def with_doubts(transcript: Transcript, min_confidence: float) -> Transcript:
    """Mark the words that have less confidence, or none, and those that stand for unknown words."""
    marks = (
        Mismatch("different", word.start, word.end, range(place, place + 1), 0.0)
        for place, word in enumerate(transcript.words)
        if (word.confidence or 0) < min_confidence or word.word.upper() == UNKNOWN
    )
    return replace(transcript, mismatches=tuple(marks))
