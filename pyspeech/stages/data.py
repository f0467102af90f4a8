"""Stage 0: from a corpus to Kaldi data directories. Each recipe subclasses it."""

import logging
import os
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

from pyspeech.configuration import differences, validate
from pyspeech.errors import UserError, some, suggest
from pyspeech.experiment.layout import LOCAL, Experiment
from pyspeech.experiment.options import Remembered
from pyspeech.experiment.system import Job
from pyspeech.kaldi.datadir import DataDir
from pyspeech.settings import Settings
from pyspeech.stages import data_folders
from pyspeech.stages.data_folders import Made
from pyspeech.stages.download import download
from pyspeech.stages.scripts import needs_its_guard, plain_script
from pyspeech.stages.sources import corpus_files
from pyspeech.stages.stage import Stage
from pyspeech.storage import locks, stamps
from pyspeech.storage.backups import waiting_place
from pyspeech.storage.stamps import Stamp

log = logging.getLogger(__name__)

_REPLACING = "being replaced"


class DataStage(Stage):
    number = 0

    url: ClassVar[str | None] = None
    """A tar archive of the corpus, for when --corpus is not given."""
    checksum: ClassVar[str | None] = None
    """The archive's checksum as its publisher gives it: `md5:HEX` or `sha256:HEX`."""
    needs_corpus: ClassVar[bool] = True
    takes_file: ClassVar[bool] = False
    """Whether --corpus may be a file, such as a manifest."""
    settings_class: ClassVar[type[Settings]] = Settings
    """The type of the configuration's `data` group."""

    @abstractmethod
    def prepare(self) -> Mapping[str, DataDir]:
        """Make train, dev, test and any other sets. All else goes in the empty folder `LOCAL`."""

    def fetch(self) -> Path:
        """The corpus's folder when --corpus is not given. It is asked for more than once."""
        if self.url is None:
            raise UserError("this recipe needs --corpus DIR")
        return download(self.url, Path("downloads").absolute(), self.checksum)

    @property
    def settings(self) -> Any:
        return validate(self.settings_class, self.config.data, "settings", under="data")

    @property
    def corpus(self) -> Path:
        given = Remembered.read(self.experiment.folder).corpus
        if given is None:
            return self.fetch()
        if not (Path(given).is_dir() or (self.takes_file and Path(given).is_file())):
            raise UserError(f"the corpus {given} is not a folder; give --corpus DIR")
        return Path(given)

    @classmethod
    def main(cls) -> None:
        """Run the stage. Its one job imports the script, and calls `prepare`."""
        with super().open() as stage:
            if needs_its_guard(Path(sys.argv[0])):
                stage._caller = os.path.abspath(sys.argv[0])
            stage.run()

    @property
    def _data_folder(self) -> Path:
        return self.experiment.data

    @property
    def _stamp_file(self) -> Path:
        return self._data_folder / stamps.FILE_NAME

    def run(self) -> None:
        with locks.waiting_for(self._data_folder):
            _recover(self._data_folder)
            inputs, sets = self._inputs(), self.experiment.sets
            stamp = Stamp.if_current(self._stamp_file, inputs)
            if stamp and all((self._data_folder / name / "utt2spk").exists() for name in sets):
                self.say("finished earlier")
                replace(stamp, facts={**stamp.facts, **self._given()}).write(self._stamp_file)
                return
            self.say(f"preparing {self.corpus}" if self.needs_corpus else "preparing")
            self._refuse_to_overwrite_the_corpus()
            with self._replacing():
                self.submit(self.data)
                written = [name for name in sets if (self._data_folder / name).is_dir()]
                facts = {
                    **asdict(Made.now(self._data_folder, [*written, LOCAL.name])),
                    **self._given(),
                }
                Stamp(inputs, facts, [f"{name}/utt2spk" for name in written]).write(
                    self._stamp_file
                )

    def data(self, job: Job) -> None:
        self.experiment.local.mkdir(exist_ok=True)
        sets, made_before = self.prepare(), _made(Stamp.read(self._stamp_file)).tables
        for name in self.experiment.sets:
            if name in sets and not sets[name].utt2spk:
                raise UserError(f"the {name} set is empty; is --corpus the whole corpus?")
            own = (
                name not in made_before
                and (waiting_place(self._data_folder / name) / "utt2spk").exists()
            )
            if name not in sets and not own:
                raise UserError(
                    f"this recipe makes no set {name}, and {self._data_folder / name} is no data "
                    f"directory of your own; {suggest(name, sets)}"
                )
        for name in filter(sets.__contains__, self.experiment.sets):
            sets[name].write(self._data_folder / name)
            sizes = len(sets[name].utt2spk), len(sets[name].speakers)
            log.info("%s: %d utterances by %d speakers", self._data_folder / name, *sizes)

    def _inputs(self) -> dict[str, Any]:
        inputs = {
            "settings": self.settings.model_dump(mode="json"),
            "script": stamps.digest_files([Path(sys.argv[0])]),
        }
        if not self.needs_corpus:
            return {**inputs, "place": str(self._data_folder.absolute())}
        return {**inputs, "corpus": stamps.digest_dates(corpus_files(self.corpus))}

    def _given(self) -> dict[str, Any]:
        given = Remembered.read(self.experiment.folder).corpus
        source = str(self.corpus) if self.needs_corpus else None
        return {"corpus": given, "source": source, "data": self.config.data}

    def _refuse_to_overwrite_the_corpus(self) -> None:
        written = [
            (self._data_folder / name).resolve() for name in (*self.experiment.sets, LOCAL.name)
        ]
        if self.needs_corpus and (
            self.corpus == self._data_folder.resolve()
            or any(map(self.corpus.is_relative_to, written))
        ):
            raise UserError(
                f"stage 0 writes to {self._data_folder}; move the corpus, or use --stage 1"
            )

    @contextmanager
    def _replacing(self) -> Iterator[None]:
        """Hold the old folders aside. They return on a failure, and a person's files always."""
        old = Stamp.read(self._stamp_file)
        made = _made(old)
        names = {*self.experiment.sets, LOCAL.name, *made.tables}
        if old:
            replace(old, facts={**old.facts, _REPLACING: True}).write(self._stamp_file)
        data_folders.set_aside(self._data_folder, names)
        try:
            yield
        except BaseException:
            data_folders.restore(self._data_folder, names)
            if old:
                old.write(self._stamp_file)
                replace(Remembered.read(self._data_folder), corpus=old.facts["corpus"]).write(
                    self._data_folder
                )
            raise
        data_folders.settle(self._data_folder, made)


def _made(stamp: Stamp | None) -> Made:
    return Made(stamp.facts["tables"], stamp.facts.get("files")) if stamp else Made({})


def _recover(data: Path) -> None:
    """Put data/ in order after a stage 0 that was killed."""
    stamp = Stamp.read(data / stamps.FILE_NAME)
    if stamp and not stamp.facts.get(_REPLACING):
        data_folders.settle(data, Made({}))
        return
    data_folders.recover(data)
    if stamp:
        replace(stamp, facts={**stamp.facts, _REPLACING: False}).write(data / stamps.FILE_NAME)
    elif backups := sorted(map(str, data.glob("backup-*"))):
        log.warning("stage 0 did not finish before; earlier data is in %s", some(backups))


def check_skipped(experiment: Experiment[Any], corpus: str | None) -> None:
    """For a run that skips stage 0: that stage must have ended, and done what the run asks."""
    data, config = experiment.data, experiment.config
    if (names := data_folders.waiting(data)) and not locks.is_held(data / "lock"):
        places = some(str(waiting_place(data / name)) for name in names)
        raise UserError(
            f"stage 0 was interrupted, and left the earlier data in {places}. "
            "Run with --stage 0, which brings it back"
        )
    if plain_script(0) or not (stamp := Stamp.read(data / stamps.FILE_NAME)):
        return
    asked = {"data": config.data, "corpus": corpus or stamp.facts["corpus"]}
    for name, before, now in differences({key: stamp.facts[key] for key in asked}, asked):
        raise UserError(
            f"{data} was prepared with {name} {before}, not {now}. "
            "Stage 0 (data) makes it: run with --stage 0"
        )
