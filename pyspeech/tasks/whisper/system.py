"""Whisper's part in stages 2 to 5."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.data.inputs import FeatureSet
from pyspeech.errors import UserError
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.report_items import Table
from pyspeech.experiment.system import Job, Queue, Result, System, take_parts
from pyspeech.kaldi.tables import read_table, read_transcripts, write_table
from pyspeech.pretrained import sources
from pyspeech.scoring import wer
from pyspeech.tasks.base import labels, left_out
from pyspeech.tasks.base.job_inputs import read_share
from pyspeech.tasks.whisper import pieces, targets
from pyspeech.tasks.whisper.markers import Markers
from pyspeech.tasks.whisper.recognition import WhisperRecognition
from pyspeech.tasks.whisper.saved import TRANSFORMERS, SavedModel, Tuning
from pyspeech.tasks.whisper.scoring import NormalisedScorer
from pyspeech.tasks.whisper.settings import FRAMES_A_SECOND, WINDOW_FRAMES, WhisperConfig

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.tasks.whisper.model import Processor
    from pyspeech.tasks.whisper.task import Utterances, WhisperTask

log = logging.getLogger(__name__)

_SOURCE_TABLE = "source.txt"
_TUNED, _PUBLISHED = "hyp", "published"


class WhisperSystem(System[WhisperConfig], WhisperRecognition):
    config_class = WhisperConfig

    @cached_property
    def _source(self) -> sources.Source:
        """It is first asked for outside any job, since a job may be offline."""
        return sources.fetch(self.config.model.source, self.experiment.data / sources.CACHE)

    @cached_property
    def _processor(self) -> "Processor":
        from pyspeech.tasks.whisper.model import Processor

        return Processor(self._source.folder, self._source.name)

    def _audio(self, name: str) -> FeatureSet:
        return FeatureSet(self.experiment.features / name, self.config.input)

    def check(self) -> None:
        sources.require_transformers("the task whisper")
        if self.config.model.lora and not find_spec("peft"):
            raise UserError("model.lora needs peft: pip install 'pyspeech[pretrained]'")
        name = self._source.name
        Markers.read(self._source.folder, name).check_language(self.config.model.language, name)

    # Stage 2

    def target_settings(self) -> Mapping[str, Any]:
        model = self.config.model.model_dump(include={"source", "language"})
        return {**model, "more_dev_sets": list(self.config.more_dev_sets)}

    def target_inputs(self) -> Mapping[str, str]:
        self.require_transcripts(*self.experiment.labelled)
        return {"revision": self._source.revision}

    def make_targets(self, queue: Queue) -> list[Path]:
        # So that training does not resume from one revision with the files of another.
        write_table(self.targets / _SOURCE_TABLE, {"revision": self._source.revision})
        queue.submit(self.tokenise)
        archives = (self.targets / name / "ali.1.ark" for name in self.experiment.labelled)
        return [self.targets / _SOURCE_TABLE, *archives]

    def tokenise(self, job: Job) -> None:
        features, tokenizer = self.experiment.features, self._processor.tokenizer
        texts = {n: read_transcripts(features / n / "text") for n in self.experiment.labelled}
        if lower := targets.is_in_capitals(texts[TRAIN].values()):
            log.info("The transcripts are in capitals, so Whisper learns them in lower case")
        for name, text in texts.items():
            tokens = targets.tokenise(tokenizer, text, self.config.model.language, lower)
            labels.write_tokens(self.targets / name, tokens.items(), len(tokenizer))

    def prepare_inference(self, queue: Queue) -> None:
        self.refuse_long_utterances(self.max_decoded_frames, "decoding")

    # Stage 3

    def build_task(self) -> "WhisperTask":
        from pyspeech.tasks.whisper.task import WhisperTask

        sets = {name: self._utterances(name) for name in self.experiment.labelled}
        train, dev = sets.pop(TRAIN), sets.pop(DEV)
        return WhisperTask(self.config, self._source, self._processor, train, dev, sets)

    def _utterances(self, name: str) -> "Utterances":
        from pyspeech.tasks.whisper.task import Utterances

        audio, tokens = self._audio(name), labels.Labels.open(self.targets / name)
        faults, most = {}, self._processor.markers.most_tokens
        for utterance, count in tokens.lengths.items():
            if (frames := audio.frames[utterance]) > WINDOW_FRAMES:
                faults[utterance] = f"{frames / FRAMES_A_SECOND:.2f} s are over Whisper's 30 s"
            elif count > most:
                faults[utterance] = f"{count} tokens are over Whisper's {most}"
        if not (names := [utterance for utterance in tokens.lengths if utterance not in faults]):
            raise UserError(
                f"no utterance of {name} can be used: {left_out.examples(faults)}. "
                "Cut them with a `segments` file"
            )
        left_out.report(name, faults, len(tokens.lengths), self.experiment.folder)
        if name == TRAIN:
            return Utterances(self._processor, audio, tokens, names, {}, self.config.augment)
        references = read_transcripts(audio.folder / "text")
        return Utterances(self._processor, audio, tokens, names, references)

    def export(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.whisper.model import WhisperModel

        assert isinstance(model, WhisperModel)
        tuning = Tuning(self._source.name, self._source.revision, None, WINDOW_FRAMES)
        if model.is_tuned():
            longest = min(max(self._audio(TRAIN).frames.values()), WINDOW_FRAMES)
            states = self.config.model.padding_states
            tuning = replace(tuning, padding_states=states, longest_frames=longest)
        tuning.write(folder)
        model.save(folder / TRANSFORMERS, self._processor, self.config.model.language)

    # Stage 4

    def infer(self, queue: Queue) -> list[Path]:
        sets, results = self.experiment.evaluated, []
        log.info("Decoding with the final model, and with %s as published", self._source.name)
        queue.submit(self.decode, self.count_jobs(queue, sets), gpu=True)
        for folder in (self.experiment.folder / name for name in sets):
            for stem in (_TUNED, _PUBLISHED):
                results.append(folder / f"{stem}.txt")
                write_table(results[-1], dict(take_parts(folder, f"{stem}.[0-9]*.txt")))
        return results

    def decode(self, job: Job) -> None:
        """Each set, with the final model and with the published one."""
        final = SavedModel.at(self.experiment.final)
        if final.padding_states is None:
            self._decode(job, final, (_TUNED, _PUBLISHED))
        else:
            self._decode(job, final, (_TUNED,))
            self._decode(job, SavedModel(self._source.folder, self._source.name), (_PUBLISHED,))

    def _decode(self, job: Job, model: SavedModel, stems: Sequence[str]) -> None:
        from pyspeech.tasks.whisper.recogniser import WhisperRecogniser

        recogniser = WhisperRecogniser(model, self.config.model.language, job.device)
        for name in self.experiment.evaluated:
            found: dict[str, list[str]] = {}
            audio = read_share(self._audio(name), job, f"decoding {name} with {model.name}")
            inputs = (
                (utterance, piece)
                for utterance, frames in audio
                for piece in pieces.of_waveform(frames, model.longest_frames)
            )
            for utterance, outputs in recogniser.runner.run(inputs):
                words = recogniser.search(outputs)[0].symbols if outputs else ()
                found.setdefault(utterance, []).extend(words)
            lines = {utterance: " ".join(words) for utterance, words in found.items()}
            for stem in stems:
                write_table(self.experiment.folder / name / f"{stem}.{job.number}.txt", lines)

    # Stage 5

    def scoring_inputs(self) -> Mapping[str, Any]:
        return self.config.score.fingerprint()

    def score(self, name: str) -> Result | None:
        folder, data = self.experiment.folder / name, self.experiment.data / name
        normalised = NormalisedScorer(self.config)
        hypotheses = normalised.table(read_transcripts(self.inferred(name, f"{_TUNED}.txt")))
        if not (data / "text").exists():
            return None
        references = normalised.table(read_transcripts(data / "text"))
        speakers = read_table(data / "utt2spk")
        result = normalised.scorer.report(references, hypotheses, speakers, folder)
        if not (path := folder / f"{_PUBLISHED}.txt").exists():  # after a user's own stage 4
            return result
        published = normalised.table(read_transcripts(path))
        return _beside_published(result, references, published, self.config.model.source)


def _beside_published(
    result: Result, references: wer.Transcripts, published: wer.Transcripts, source: str
) -> Result:
    words, letters = wer.score(references, published), wer.character_score(references, published)
    rows = [
        (label, f"{rates['wer']:.2f}", f"{rates['cer']:.2f}")
        for label, rates in (
            (f"{source}, as published", {"wer": words.wer, "cer": letters.wer}),
            ("fine-tuned", result.metrics),
        )
    ]
    table = Table("Before and after fine-tuning", ("model", "WER", "CER"), rows)
    lines = (f"{source} as published:", words.error_line("WER"), letters.error_line("CER"))
    return replace(
        result,
        metrics={**result.metrics, "published_wer": words.wer, "published_cer": letters.wer},
        text="\n".join((result.text, *lines)),
        report_items=[table, *result.report_items],
    )
