"""Stage 0: from a corpus to Kaldi data directories. Each recipe subclasses it."""

import itertools
import logging
import os
import shutil
import sys
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from pyspeech import locks, stamps
from pyspeech.configuration import validate
from pyspeech.errors import UserError, suggest
from pyspeech.kaldi.datadir import DataDir
from pyspeech.settings import Settings
from pyspeech.stages.download import download
from pyspeech.stages.remembered import Remembered
from pyspeech.stages.stage import Stage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA, LOCAL
from pyspeech.tasks.system import Job

log = logging.getLogger(__name__)


class DataStage(Stage):
    number, name = 0, "data"

    url: ClassVar[str | None] = None
    """A tar archive of the corpus, for when --corpus is not given."""
    needs_corpus: ClassVar[bool] = True
    settings_class: ClassVar[type[Settings]] = Settings
    """The type of the configuration's `data` group."""

    @abstractmethod
    def prepare(self) -> Mapping[str, DataDir]:
        """Make train, dev, test and any other sets. All else goes in the empty folder `LOCAL`."""

    @property
    def settings(self) -> Any:
        return validate(self.settings_class, self.config.data, "settings", under="data")

    @property
    def corpus(self) -> Path:
        given = Remembered.read(self.experiment.folder).corpus
        if given is None and self.url:
            return download(self.url, Path("downloads").absolute())
        if given is None:
            raise UserError("this recipe needs --corpus DIR")
        if not Path(given).is_dir():
            raise UserError(f"the corpus {given} is not a folder; give --corpus DIR")
        return Path(given)

    def run(self) -> None:
        with locks.waiting_for(DATA):
            inputs = self._inputs()
            stamp = Stamp.if_current(DATA / stamps.FILE_NAME, inputs)
            if stamp and all((DATA / name).is_dir() for name in self.experiment.sets):
                self.say("finished earlier")
                return
            self.say(f"preparing {self.corpus}" if self.needs_corpus else "preparing")
            self._clear()
            try:
                self.submit(self.data)
            except BaseException:
                self._remove()
                raise
            outputs = [f"{name}/utt2spk" for name in self.experiment.sets]
            Stamp(inputs, {"tables": self._digest_tables()}, outputs).write(DATA / stamps.FILE_NAME)

    def data(self, job: Job) -> None:
        LOCAL.mkdir(exist_ok=True)
        sets = self.prepare()
        for name in self.experiment.sets:
            if name not in sets:
                raise UserError(f"this recipe makes no set {name}; {suggest(name, sets)}")
            if not sets[name].utt2spk:
                raise UserError(f"the {name} set is empty; is --corpus the whole corpus?")
        for name in self.experiment.sets:
            sets[name].write(DATA / name)
            sizes = len(sets[name].utt2spk), len(sets[name].speakers)
            log.info("%s: %d utterances by %d speakers", DATA / name, *sizes)

    def _inputs(self) -> dict[str, Any]:
        inputs = {
            "settings": self.settings.model_dump(mode="json"),
            "script": stamps.digest_files([Path(sys.argv[0])]),
        }
        if not self.needs_corpus:
            return {**inputs, "place": str(DATA.absolute())}
        return {**inputs, "corpus": stamps.digest_dates(self._corpus_files())}

    def _corpus_files(self) -> list[str]:
        files = []
        for parent, folders, names in os.walk(self.corpus):
            # A recipe may be kept inside its corpus.
            folders[:] = [name for name in folders if Path(parent, name) != Path.cwd()]
            files += [os.path.join(parent, name) for name in names]
        return files

    def _clear(self) -> None:
        """Remove what this stage made before. Whatever a person made or edited is kept aside."""
        written = [(DATA / name).resolve() for name in self._folders]
        if self.needs_corpus and (
            self.corpus == DATA.resolve() or any(map(self.corpus.is_relative_to, written))
        ):
            raise UserError(
                f"stage 0 writes to {DATA}; keep the corpus elsewhere, or use --stage 1"
            )
        old = Stamp.read(DATA / stamps.FILE_NAME)
        made, found = old.facts["tables"] if old else {}, self._digest_tables()
        if edited := [n for n in found if (DATA / n).exists() and found[n] != made.get(n)]:
            backups = (DATA / f"backup-{number}" for number in itertools.count(1))
            backup = next(path for path in backups if not path.exists())
            backup.mkdir()
            for name in edited:
                (DATA / name).rename(backup / name)
            log.warning(
                "moved data directories that stage 0 did not leave as they are to %s", backup
            )
        (DATA / stamps.FILE_NAME).unlink(missing_ok=True)
        self._remove()

    def _remove(self) -> None:
        for name in self._folders:
            shutil.rmtree(DATA / name, ignore_errors=True)

    @property
    def _folders(self) -> tuple[str, ...]:
        return (*self.experiment.sets, LOCAL.name)

    def _digest_tables(self) -> dict[str, str]:
        return {name: stamps.digest_files((DATA / name).glob("*")) for name in self._folders}
