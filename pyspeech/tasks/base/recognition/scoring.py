"""A recogniser's metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyspeech.experiment.report_items import AlignedErrors, worst
from pyspeech.experiment.system import Result
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.scoring import wer
from pyspeech.scoring.details import align, write_details
from pyspeech.scoring.significance import Tallies
from pyspeech.storage import stamps
from pyspeech.tasks.base.recognition.settings import ScoreSettings
from pyspeech.tokens.normalisation import Normaliser


@dataclass(frozen=True)
class Scorer:
    unit: str
    renamed: Mapping[str, Sequence[str]]
    normaliser: Normaliser | None = None

    @classmethod
    def of(cls, settings: ScoreSettings) -> "Scorer":
        renamed = read_transcripts(settings.map) if settings.map else {}
        normaliser = Normaliser(settings.language) if settings.normalise else None
        return cls(settings.unit, renamed, normaliser)

    def mapped(self, symbols: Sequence[str]) -> list[str]:
        """Each symbol as it is scored, whatever its neighbours."""
        scored = wer.scored_words(symbols)
        if self.normaliser:
            scored = [word for symbol in scored for word in self.normaliser.words([symbol])]
        return [new for symbol in scored for new in self.renamed.get(symbol, (symbol,))]

    def _all_mapped(self, transcripts: wer.Transcripts) -> dict[str, list[str]]:
        if normaliser := self.normaliser:  # A number such as 10 000 spans two symbols.
            transcripts = {
                utterance: normaliser.words(wer.scored_words(symbols))
                for utterance, symbols in transcripts.items()
            }
        return {utterance: self.mapped(symbols) for utterance, symbols in transcripts.items()}

    def error_rate(self, references: wer.Transcripts, hypotheses: wer.Transcripts) -> float:
        references, hypotheses = self._all_mapped(references), self._all_mapped(hypotheses)
        return wer.error_rate(references, hypotheses, characters=self.unit == "characters")

    def report(
        self,
        references: wer.Transcripts,
        hypotheses: wer.Transcripts,
        utt2spk: Mapping[str, str],
        folder: Path,
    ) -> Result:
        """Score a set, and write the details into a folder."""
        references, hypotheses = self._all_mapped(references), self._all_mapped(hypotheses)
        characters = None if self.unit == "phones" else wer.character_score(references, hypotheses)
        symbols = wer.score(references, hypotheses)
        write_details(folder, references, hypotheses, utt2spk, symbols)
        counts = {
            "ser": symbols.ser,
            "insertions": symbols.insertions,
            "deletions": symbols.deletions,
            "substitutions": symbols.substitutions,
        }
        if characters is None:
            scores, text = {"per": symbols}, symbols.error_line("PER")
        else:
            scores = {"wer": symbols, "cer": characters}
            text = f"{symbols.kaldi_lines()}\n{characters.error_line('CER')}"
        main = {"words": "wer", "phones": "per", "characters": "cer"}[self.unit]
        rates = {name: scores[name].wer for name in (main, *scores)}
        length = {"phones" if self.unit == "phones" else "words": symbols.words}
        parts = dict(zip(references, scores[main].parts, strict=True))
        shown = worst({key: errors for key, (errors, _) in parts.items()})
        aligned = {key: align(references[key], hypotheses.get(key, ())) for key in shown}
        metrics = {**rates, **length, **counts}
        tallies = Tallies(main, "utterances", parts, stamps.digest(references))
        return Result(metrics, text, tallies, [AlignedErrors(aligned)])
