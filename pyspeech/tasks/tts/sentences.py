"""The utterances of a set that a synthesiser takes, each with its tokens and its real frames."""

from pathlib import Path

from pyspeech.data.inputs import FeatureSet
from pyspeech.data.settings import InputSettings
from pyspeech.errors import UserError, suggest
from pyspeech.kaldi.tables import read_table
from pyspeech.tasks.base import left_out
from pyspeech.tasks.tts.settings import TtsConfig
from pyspeech.tasks.tts.spelling import spell_transcript
from pyspeech.tokens.vocabulary import Vocabulary


def transcripts(folder: Path, speaker: str | None) -> dict[str, str]:
    """The transcripts of one speaker in a data directory, or of all."""
    if not (folder / "text").exists():
        raise UserError(f"the {folder.name} set has no `text`; a synthesiser needs transcripts")
    speakers = read_table(folder / "utt2spk")
    if speaker is not None and speaker not in speakers.values():
        hint = suggest(speaker, set(speakers.values()))
        raise UserError(f"speaker: the {folder.name} set has no {speaker}; {hint}")
    text = read_table(folder / "text")
    return {name: words for name, words in text.items() if speaker in (None, speakers[name])}


class Sentences:
    def __init__(self, folder: Path, config: TtsConfig, vocabulary: Vocabulary) -> None:
        """`folder` is a data directory with features."""
        self.features = FeatureSet(folder, InputSettings(cmvn="corpus"))
        self.text = transcripts(folder, config.speaker)
        self.tokens: dict[str, list[int]] = {}
        self._faults: dict[str, str] = {}
        for name, text in self.text.items():
            try:
                if (length := self.features.length(name)) > config.batches.max_length:
                    raise UserError(f"{length} frames are over batches.max_length")
                self.tokens[name] = spell_transcript(text, vocabulary)
            except UserError as error:
                self._faults[name] = str(error)
        if not self.tokens:
            examples = left_out.examples(self._faults)
            raise UserError(f"no utterance of {folder.name} can be used: {examples}")

    def report_left_out(self, experiment: Path) -> None:
        left_out.report(self.features.folder.name, self._faults, len(self.text), experiment)
