"""The event detector's part in stages 2 to 5."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.inputs import FeatureSet
from pyspeech.errors import UserError, some
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.system import Job, Queue, Result, System
from pyspeech.kaldi.ctm import (
    FILE_AND_CHANNEL,
    TimedWord,
    format_ctm,
    read_ctm,
    read_file_and_channel,
    track_of,
    write_ctm,
)
from pyspeech.kaldi.layout import Segment
from pyspeech.kaldi.tables import read_parsed, read_table, read_transcripts, write_table
from pyspeech.storage import atomic, stamps
from pyspeech.tasks.base import labels, tokenising
from pyspeech.tasks.base.inventories import token_inventory
from pyspeech.tasks.base.job_inputs import read_share
from pyspeech.tasks.base.spectrogram import with_spectrogram
from pyspeech.tasks.events import scoring
from pyspeech.tasks.events.search import find_events, open_runner
from pyspeech.tasks.events.settings import EventsConfig

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.tasks.base.ctc.utterances import Utterances
    from pyspeech.tasks.events.task import EventsTask

log = logging.getLogger(__name__)


class EventsSystem(System[EventsConfig]):
    config_class = EventsConfig

    @property
    def _data(self) -> Path:
        return self.experiment.data

    def _text(self, name: str) -> dict[str, list[str]]:
        return read_transcripts(self._data / name / "text")

    def _ctm(self, name: str) -> Path | None:
        """A set's reference times, which count only beside its transcripts."""
        path = self.config.score.ctm.get(name, self._data / name / "ctm")
        return path if path.exists() and (self._data / name / "text").exists() else None

    # Stage 2

    def target_settings(self) -> Mapping[str, Any]:
        classes, more = self.config.events.classes, self.config.more_dev_sets
        return {"classes": list(classes), "more_dev_sets": list(more)}

    def target_inputs(self) -> Mapping[str, str]:
        self.require_transcripts(*self.experiment.labelled)
        return {}

    def make_targets(self, queue: Queue) -> list[Path]:
        self._check_classes()
        queue.submit(self.label)
        return [self.targets / name / "ali.1.ark" for name in self.experiment.labelled]

    def _check_classes(self) -> None:
        classes = self.config.events.classes
        train, dev = (
            Counter(word for words in self._text(name).values() for word in words)
            for name in (TRAIN, DEV)
        )
        if absent := [name for name in classes if not train[name]]:
            raise UserError(
                f"events.classes: {self._data / TRAIN / 'text'} never has {some(absent)}; "
                f"choose among its words, such as {some(word for word, _ in train.most_common())}"
            )
        if not any(dev[name] for name in classes):
            raise UserError(f"{self._data / DEV} has no event to validate on; give it some")
        log.info("Events in train: %s", some((f"{name} ({train[name]})" for name in classes), 20))

    def label(self, job: Job) -> None:
        for name in self.experiment.labelled:
            text = read_transcripts(self.experiment.features / name / "text")
            tokenising.write_labels(self.config.events.vocabulary, text, self.targets / name)

    def prepare_inference(self, queue: Queue) -> None:
        """Find a fault in the reference times or tables before training, and not after it."""
        for name in self.experiment.evaluated:
            read_file_and_channel(self._data / name)
            if ctm := self._ctm(name):
                scoring.reference_times(ctm, self._text(name), self.config.events.classes)

    # Stage 3

    def build_task(self) -> "EventsTask":
        from pyspeech.tasks.events.task import EventsTask

        sets = {name: self._utterances(name) for name in self.experiment.labelled}
        task = EventsTask(self.config, sets.pop(TRAIN), sets.pop(DEV), sets)
        vocabulary = self.config.events.vocabulary
        task.output_inventory = token_inventory(vocabulary, task.model_for, self._data)
        return task

    def _utterances(self, name: str) -> "Utterances":
        from pyspeech.tasks.base.ctc.utterances import Utterances, usable

        features, tokens = self._features(name), labels.Labels.open(self.targets / name)
        longest = self.config.batches.max_length
        names = usable(features, tokens, longest, self.config.model, self.experiment.folder)
        return Utterances(features, tokens, names, {} if name == TRAIN else self._text(name))

    def _features(self, name: str) -> FeatureSet:
        return FeatureSet(self.experiment.features / name, self.config.input)

    def export(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.base.ctc.model import CtcModel

        assert isinstance(model, CtcModel)
        model.save(folder / WEIGHTS_FILE)
        CmvnPrior.of(self.experiment.features / TRAIN).write(folder)

    # Stage 4

    def _placing_tables(self, name: str) -> list[Path]:
        """The tables that tell where a set's utterances lie in its files."""
        paths = (self._data / name / table for table in ("segments", FILE_AND_CHANNEL))
        return [path for path in paths if path.exists()]

    def inference_inputs(self) -> Mapping[str, Any]:
        tables = [path for name in self.experiment.evaluated for path in self._placing_tables(name)]
        return {"recordings": stamps.digest_files(tables)} if tables else {}

    def infer(self, queue: Queue) -> list[Path]:
        sets = self.experiment.evaluated
        queue.submit(self.detect, jobs := self.count_jobs(queue, sets), gpu=True)
        return [path for name in sets for path in self._gather(name, jobs)]

    def detect(self, job: Job) -> None:
        runner = open_runner(self.config, self.experiment.final, job.device)
        for name in self.experiment.evaluated:
            inputs = read_share(self._features(name), job, f"detecting in {name}")
            found = dict(find_events(self.config, runner, inputs))
            write_ctm(self.experiment.folder / name / f"part.{job.number}.ctm", found)

    def _gather(self, name: str, jobs: int) -> list[Path]:
        folder, found = self.experiment.folder / name, {}
        for part in filter(Path.exists, (folder / f"part.{n}.ctm" for n in range(1, jobs + 1))):
            found.update(read_ctm(part))
            part.unlink()
        utterances = read_table(self.experiment.features / name / "utt2spk")
        words = {key: " ".join(event.word for event in found.get(key, ())) for key in utterances}
        write_table(folder / "hyp.txt", words)
        write_ctm(folder / "hyp.ctm", found)
        results = [folder / "hyp.txt", folder / "hyp.ctm"]
        if self._placing_tables(name):
            results.append(folder / "recordings.ctm")
            atomic.write_text(results[-1], self._by_recording(name, found))
        return results

    def _by_recording(self, name: str, found: Mapping[str, list[TimedWord]]) -> str:
        """CTM as sclite takes it: with files for utterances, and times from their starts."""
        table, files = self._data / name / "segments", read_file_and_channel(self._data / name)
        segments = read_parsed(table, Segment.parse) if table.exists() else {}
        tracks = []
        for key, events in found.items():
            at = segments.get(key, Segment(key, 0.0))
            channel = self.config.features.channel if at.channel is None else at.channel
            placed = [replace(e, start=at.start + e.start, end=at.start + e.end) for e in events]
            tracks.append((files.get(at.recording) or track_of(at.recording, channel), placed))
        return format_ctm(tracks)

    # Stage 5

    def scoring_inputs(self) -> Mapping[str, Any]:
        times = {
            name: stamps.digest_files([ctm, self.experiment.folder / name / "hyp.ctm"])
            for name in self.experiment.evaluated
            if (ctm := self._ctm(name))
        }
        return {"times": times, "collar": self.config.score.collar}

    def score(self, name: str) -> Result | None:
        folder = self.experiment.folder / name
        detected = read_transcripts(self.inferred(name, "hyp.txt"))
        if not (self._data / name / "text").exists():
            return None
        text = self._text(name)
        counted = scoring.report_by_count(self.config, text, detected)
        counted = with_spectrogram(counted, self.experiment, name)
        if not ((ctm := self._ctm(name)) and (folder / "hyp.ctm").exists()):
            return counted
        timed = scoring.report_by_time(self.config, text, ctm, read_ctm(folder / "hyp.ctm"))
        metrics = {**counted.metrics, "by_time": timed.metrics}
        return replace(counted, metrics=metrics, text=f"{counted.text}\n{timed.text}")
