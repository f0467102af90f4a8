"""Stage 1: which sets need features, and the stamps that later stages check."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError, some
from pyspeech.experiment.system import Job
from pyspeech.features import external
from pyspeech.features.extract import choose_sample_rate
from pyspeech.features.hidden_states import HiddenStates
from pyspeech.features.settings import FeatureSettings
from pyspeech.jobs import gpus
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.layout import is_perturbed
from pyspeech.kaldi.tables import read_rows
from pyspeech.nn.encoders.settings import PretrainedSettings
from pyspeech.pretrained import sources
from pyspeech.pretrained.architecture import Architecture
from pyspeech.pretrained.sources import Source
from pyspeech.stages.feature_sets import SPLIT, SetPart, UnfinishedSet, speeds_of
from pyspeech.stages.scripts import plain_script
from pyspeech.stages.sources import named_files
from pyspeech.stages.stage import OutOfDate, Stage, Work
from pyspeech.storage import backups, locks, stamps
from pyspeech.storage.records import Damaged, Format
from pyspeech.storage.stamps import Stamp

log = logging.getLogger(__name__)

_SETTINGS, _SETTINGS_FILE = Format("feature settings", 1), "settings.json"
_MODEL, _MODEL_FILE = Format("feature model", 1), "model.json"
_USUAL_FILES = (
    r"(feats|loudness)\.\d+\.ark",
    r"cmvn\.(ark|scp)",
    r"loudness\.scp",
    rf"{SPLIT}/\d+/[^/]+",
)


def check_extractor(settings: FeatureSettings) -> None:
    if settings.extractor == "kaldi":
        external.check_installed(settings)
    if settings.model_source:
        sources.require_transformers("features.kind pretrained")


class FeatureStage(Stage):
    number = 1

    @contextmanager
    def unfinished_sets(self) -> Iterator[list[UnfinishedSet]]:
        """Lock the features' folder, and give the sets that are missing or out of date."""
        if not self.config.reads_audio:
            self.say("this task has no audio")
            yield []
            return
        root = self.experiment.features
        inputs = {name: self._inputs(name) for name in self.experiment.sets}
        sets = {name: self._read(name) for name in self.experiment.sets}
        self.fetch_encoder()  # Stage 3 needs it, but a wrong name is better found now.
        with locks.waiting_for(root), ExitStack() as folders:
            settings, model = self._resolve(sets[self.experiment.sets[0]]), self._fetch_model()
            audio = {name: _digest_audio(data, settings, model) for name, data in sets.items()}
            stale = [name for name in sets if not self._is_done(name, inputs[name], audio[name])]
            for name in stale:
                locks.refuse_while_read(root / name)
            self._write_settings(settings)
            if model:
                _MODEL.write(root / _MODEL_FILE, {"folder": str(model.folder)})
            self.say(f"making {root}" if stale else f"{root} finished earlier")
            yield [self._empty(n, sets.pop(n), inputs[n], audio[n], folders) for n in stale]

    def submit(self, work: Work, jobs: int = 1, *, gpu: bool = False) -> None:
        """Jobs that run a pretrained model ask for a GPU, if the run has any."""
        has_model = bool(self.config.features.model_source)
        if has_model and not self.resources.ngpu and gpus.installed():
            log.warning("features come from the CPU, though there is a GPU; --ngpu 1 asks for it")
        super().submit(work, jobs, gpu=gpu or has_model)

    def parts(self, job: Job) -> Iterator[SetPart]:
        """A job's part of each set that has been split."""
        settings, model = self.resolved(), self.model(job.device)
        for name in self.experiment.sets:
            folder = (self.experiment.features / name).absolute()
            if (part := folder / SPLIT / str(job.number)).exists():
                archive = folder / f"feats.{job.number}.ark"
                yield SetPart(name, DataDir.read(part), settings, part, archive, model)

    def finished(self, name: str) -> Stamp:
        """A set's stamp, for later stages. They do not need the audio to be there."""
        folder, inputs = self.experiment.features / name, self._inputs(name)
        if not self.config.reads_audio:
            return Stamp(inputs, {"content": inputs["tables"], "dimension": 0})
        return self.checked_stamp(folder, inputs)

    def adopt(self) -> None:
        """For a later stage: check and stamp the features of the user's own script."""
        if (
            not (script := plain_script(self.number))
            or self.config.features.extractor != "existing"
        ):
            return
        try:
            for name in self.experiment.sets:
                self.finished(name)
        except OutOfDate:
            log.info("Checking the features that %s left in each set's feats.scp", script)
            if self.config.features.speeds != (1.0,):
                log.warning("features.speeds has no effect on the features of %s", script)
            self.run_shipped_script()

    def resolved(self) -> FeatureSettings:
        """The settings with which the features were made, their sample rate chosen."""
        if not self.config.reads_audio:
            return FeatureSettings()
        path = self.experiment.features / _SETTINGS_FILE
        try:
            return FeatureSettings(**_SETTINGS.read(path))
        except (FileNotFoundError, Damaged):
            self.out_of_date(path)

    def model(self, device: str = "cpu") -> HiddenStates | None:
        """The pretrained model with which the features were made, if there is one."""
        if not self.resolved().model_source:
            return None
        path = self.experiment.features / _MODEL_FILE
        try:
            source = Source.read(Path(_MODEL.read(path)["folder"]))
        except (FileNotFoundError, Damaged):
            self.out_of_date(f"the copy of {self.config.features.source}")
        return HiddenStates(source, self.resolved(), device)

    def fetch_encoder(self) -> None:
        """Fetch a pretrained encoder, if the network has one, since jobs may be offline."""
        if isinstance(encoder := getattr(self.config, "model", None), PretrainedSettings):
            encoder.fetch()

    def _fetch_model(self) -> Source | None:
        if not (name := self.config.features.model_source):
            return None
        source = sources.fetch(name, self.experiment.data / sources.CACHE)
        Architecture.of(source, self.config.features.layer)
        return source

    def _inputs(self, name: str) -> dict[str, Any]:
        source = self.experiment.data / name
        if not source.is_dir():
            raise UserError(f"{source} is missing. Stage 0 (data) makes it: run with --stage 0")
        inputs = {
            "settings": self.config.features.fingerprint(),
            "tables": stamps.digest_files(source.glob("*")),
            "place": str(self.experiment.features.absolute()),  # feats.scp holds absolute paths.
        }
        if self.config.features.extractor == "existing":
            tables = [path for path in (source / "feats.scp", source / "cmvn.scp") if path.exists()]
            locations = (place for path in tables for _, _, place in read_rows(path))
            inputs["archives"] = stamps.digest_dates(named_files(locations))
        return inputs

    def _read(self, name: str) -> DataDir:
        source = self.experiment.data / name
        data = DataDir.read(source)
        if self.config.features.extractor == "existing":
            if data.feats is None:
                script = plain_script(self.number)
                reason = f"{script} must write" if script else "--feats existing reads"
                raise UserError(f"{source} has no feats.scp, which {reason} for each set")
            return data
        if data.wav is None:
            raise UserError(f"{source} has no wav.scp; to use its feats.scp, give --feats existing")
        perturbs = len(speeds_of(name, self.config.features)) > 1
        if perturbs and (copies := list(filter(is_perturbed, data.utt2spk))):
            raise UserError(
                f"{source} is perturbed already ({some(copies, 2)}); give --set features.speeds=[1]"
            )
        outdated = ("utt2num_frames", "vad.scp")
        other = {table: rows for table, rows in data.other.items() if table not in outdated}
        return replace(data, feats=None, cmvn=None, other=other)

    def _resolve(self, train: DataDir) -> FeatureSettings:
        settings: FeatureSettings = self.config.features
        if settings.extractor == "existing" or settings.sample_rate:
            return settings
        return settings.model_copy(update={"sample_rate": choose_sample_rate(train)})

    def _write_settings(self, settings: FeatureSettings) -> None:
        with suppress(OutOfDate):
            if self.resolved() == settings:
                return
        _SETTINGS.write(self.experiment.features / _SETTINGS_FILE, settings.model_dump(mode="json"))

    def _is_done(self, name: str, inputs: Mapping[str, Any], audio: str | None) -> bool:
        stamp = self.whole_stamp(self.experiment.features / name, inputs)
        return stamp is not None and stamp.facts["audio"] == audio

    def _empty(
        self,
        name: str,
        data: DataDir,
        inputs: Mapping[str, Any],
        audio: str | None,
        folders: ExitStack,
    ) -> UnfinishedSet:
        folder, remaking = self.experiment.features / name, folders.enter_context(ExitStack())
        usual = (*_USUAL_FILES, *Stamp.output_patterns(folder / stamps.FILE_NAME))
        remaking.enter_context(backups.remaking(folder, usual))

        def stamp(facts: dict[str, Any]) -> None:
            outputs = [path.name for path in folder.iterdir()]
            remaking.close()
            self.write_stamp(folder / stamps.FILE_NAME, inputs, outputs, audio=audio, **facts)

        return UnfinishedSet(self.experiment, name, data, stamp)


def _digest_audio(data: DataDir, settings: FeatureSettings, model: Source | None) -> str | None:
    if settings.extractor == "existing" or data.wav is None:
        return None
    audio = f"{stamps.digest_dates(named_files(data.wav.values()))} at {settings.sample_rate}"
    return f"{audio} through {model.revision}" if model else audio
