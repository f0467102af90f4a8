"""Stage 1: features, their lengths and CMVN statistics, in a data directory for each set."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from pyspeech import atomic, backups, locks, stamps
from pyspeech.errors import UserError, some
from pyspeech.features import external
from pyspeech.features.extract import choose_sample_rate, extract
from pyspeech.features.settings import FeatureSettings
from pyspeech.features.speed import perturb_tables
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.layout import is_perturbed
from pyspeech.kaldi.tables import read_rows, read_table
from pyspeech.stages.sources import named_files
from pyspeech.stages.stage import Stage
from pyspeech.stages.survey import Survey, add_up_statistics, check_statistics, survey_part
from pyspeech.stamps import Stamp
from pyspeech.stored import Damaged, Format
from pyspeech.tasks.experiment import DATA, TRAIN
from pyspeech.tasks.system import Job

log = logging.getLogger(__name__)

_SETTINGS, _SETTINGS_FILE = Format("feature settings", 1), "settings.json"
_USUAL_FILES = ("feats.*.ark", "cmvn.ark", "split/*")


def check_extractor(settings: FeatureSettings) -> None:
    if settings.extractor == "kaldi":
        external.check_installed(settings)


class FeatureStage(Stage):
    number, name = 1, "features"

    def finished(self, name: str) -> Stamp:
        """A set's stamp, for later stages. They do not need the audio to be there."""
        folder, inputs = self.experiment.features / name, self._inputs(name)
        if not self.config.reads_audio:
            return Stamp(inputs, {"content": inputs["tables"], "dimension": 0})
        return self.checked_stamp(folder, inputs)

    def _inputs(self, name: str) -> dict[str, Any]:
        source = DATA / name
        if not source.is_dir():
            raise UserError(f"{source} is missing. Stage 0 (data) makes it: run with --stage 0")
        inputs = {
            "settings": self.config.features.model_dump(mode="json", exclude_defaults=True),
            "tables": stamps.digest_files(source.glob("*")),
            "place": str(self.experiment.features.absolute()),  # feats.scp holds absolute paths.
        }
        if self.config.features.extractor == "existing":
            tables = [path for path in (source / "feats.scp", source / "cmvn.scp") if path.exists()]
            locations = (place for path in tables for _, _, place in read_rows(path))
            inputs["archives"] = stamps.digest_dates(named_files(locations))
        return inputs

    def run(self) -> None:
        if not self.config.reads_audio:
            self.say("this task has no audio")
            return
        root = self.experiment.features
        inputs = {name: self._inputs(name) for name in self.experiment.sets}
        sets = {name: self._read(name) for name in self.experiment.sets}
        with locks.waiting_for(root):
            settings = self._resolve(sets[TRAIN])
            audio = {name: self._audio(data, settings) for name, data in sets.items()}
            stale = [
                name
                for name in self.experiment.sets
                if not self._is_done(name, inputs[name], audio[name])
            ]
            for name in stale:
                locks.refuse_while_read(root / name)
            self._write_settings(settings)
            if not stale:
                self.say(f"{root} finished earlier")
                return
            self.say(f"making {root}")
            with ExitStack() as unfinished:
                folders = {name: unfinished.enter_context(ExitStack()) for name in stale}
                for name in stale:
                    usual = (*_USUAL_FILES, *Stamp.outputs_of(root / name / stamps.FILE_NAME))
                    folders[name].enter_context(backups.remaking(root / name, usual))
                self.submit(self.features, max(self._split(name, sets[name]) for name in stale))
                for name in stale:
                    with folders[name]:
                        facts = {**self._gather(name, sets[name]), "audio": audio[name]}
                        outputs = [path.name for path in (root / name).iterdir()]
                    Stamp(inputs[name], facts, outputs).write(root / name / stamps.FILE_NAME)

    def _write_settings(self, settings: FeatureSettings) -> None:
        with suppress(UserError):
            if self.resolved() == settings:
                return
        _SETTINGS.write(self.experiment.features / _SETTINGS_FILE, settings.model_dump(mode="json"))

    def _read(self, name: str) -> DataDir:
        data = DataDir.read(DATA / name)
        if self.config.features.extractor == "existing":
            if data.feats is None:
                raise UserError(f"{DATA / name} has no feats.scp, which --feats existing takes")
            return data
        if data.wav is None:
            raise UserError(
                f"{DATA / name} has no wav.scp; to use its feats.scp, give --feats existing"
            )
        if len(self._speeds(name)) > 1 and (copies := list(filter(is_perturbed, data.utt2spk))):
            raise UserError(
                f"{DATA / name} is perturbed already ({some(copies, 2)}); "
                "give --set features.speeds=[1]"
            )
        outdated = ("utt2num_frames", "vad.scp")
        other = {table: rows for table, rows in data.other.items() if table not in outdated}
        return replace(data, feats=None, cmvn=None, other=other)

    def _resolve(self, train: DataDir) -> FeatureSettings:
        settings: FeatureSettings = self.config.features
        if settings.extractor == "existing" or settings.sample_rate:
            return settings
        return settings.model_copy(update={"sample_rate": choose_sample_rate(train)})

    def resolved(self) -> FeatureSettings:
        """The settings with which the features were made, their sample rate chosen."""
        if not self.config.reads_audio:
            return FeatureSettings()
        path = self.experiment.features / _SETTINGS_FILE
        try:
            return FeatureSettings(**_SETTINGS.read(path))
        except (FileNotFoundError, Damaged):
            self.out_of_date(path)

    @staticmethod
    def _audio(data: DataDir, settings: FeatureSettings) -> str | None:
        if settings.extractor == "existing" or data.wav is None:
            return None
        return f"{stamps.digest_dates(named_files(data.wav.values()))} at {settings.sample_rate}"

    def _is_done(self, name: str, inputs: Mapping[str, Any], audio: str | None) -> bool:
        stamp = self.whole_stamp(self.experiment.features / name, inputs)
        return stamp is not None and stamp.facts["audio"] == audio

    def _speeds(self, name: str) -> Sequence[float]:
        settings = self.config.features
        return settings.speeds if name == TRAIN and settings.extractor != "existing" else (1.0,)

    def _split(self, name: str, data: DataDir) -> int:
        folder = self.experiment.features / name
        needed = replace(data, text=None, cmvn=None, other={})
        parts = needed.split(min(self.jobs, len(data.utt2spk)))
        for number, part in enumerate(parts, 1):
            part.write(folder / "split" / str(number))
        return len(parts)

    def features(self, job: Job) -> None:
        settings = self.resolved()
        for name in self.experiment.sets:
            folder = (self.experiment.features / name).absolute()
            part = folder / "split" / str(job.number)
            if not part.exists():
                continue
            data = DataDir.read(part)
            if settings.extractor != "existing":
                archive = folder / f"feats.{job.number}.ark"
                extract(data, settings, self._speeds(name), archive, part / "made.scp")
            feats = data.feats or read_table(part / "made.scp")
            utt2spk = perturb_tables(data, self._speeds(name)).utt2spk
            survey_part(feats, utt2spk, part, settings.skip_bad)

    def _report_skipped(self, name: str, skipped: set[str], total: int) -> None:
        listing = self.experiment.folder / "log" / f"skipped.{name}.txt"
        atomic.write_text(listing, "".join(f"{utterance}\n" for utterance in sorted(skipped)))
        share, limit = len(skipped) / total, self.config.features.max_skipped_share
        summary = (
            f"{DATA / name}: skipped {len(skipped)} of {total} utterances ({share:.1%}), "
            f"which {listing} lists"
        )
        if share > limit:
            raise UserError(
                f"{summary}. The limit is {limit:.0%}: mend the faults in the warnings, or raise "
                "features.max_skipped_share"
            )
        log.warning("%s", summary)

    def _gather(self, name: str, source: DataDir) -> dict[str, Any]:
        folder = self.experiment.features / name
        parts = sorted((folder / "split").iterdir())
        survey = Survey.join(parts, DATA / name)
        frames, dimension = survey.frames, survey.dimension
        data = perturb_tables(source, self._speeds(name))
        if len(frames) < len(data.utt2spk):
            self._report_skipped(name, data.utt2spk.keys() - frames.keys(), len(data.utt2spk))
            data = data.subset(frames)
        made = (read_table(part / "made.scp") for part in parts)
        feats = data.feats or {key: place for table in made for key, place in table.items()}
        given = check_statistics(data.cmvn or {}, dimension)
        statistics = data.cmvn or add_up_statistics(parts, folder.absolute())
        other = {**data.other, "utt2num_frames": frames}
        replace(data, feats=feats, cmvn=statistics, other=other).write(folder)
        shutil.rmtree(folder / "split")
        total = sum(map(int, frames.values()))
        log.info("%s: %d utterances, %s frames of %d", folder, len(frames), f"{total:,}", dimension)
        tables = stamps.digest_files([folder / "utt2spk", folder / "text"])
        content = stamps.digest([survey.fingerprint, tables, *given])
        return {"content": content, "dimension": dimension}
