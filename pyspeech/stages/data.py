"""Stage 0: from a corpus to Kaldi data directories. Each recipe subclasses it."""

import itertools
import logging
import os
import shutil
import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pyspeech import locks, stamps
from pyspeech.configuration import differences, validate
from pyspeech.errors import UserError, suggest
from pyspeech.kaldi.datadir import DataDir
from pyspeech.settings import Settings
from pyspeech.stages.download import download
from pyspeech.stages.remembered import Remembered
from pyspeech.stages.stage import Stage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA, LOCAL
from pyspeech.tasks.settings import Config
from pyspeech.tasks.system import Job

log = logging.getLogger(__name__)

_STAMP = DATA / stamps.FILE_NAME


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

    def fetch(self) -> Path:
        """The corpus's folder when --corpus is not given. It is asked for more than once."""
        if self.url is None:
            raise UserError("this recipe needs --corpus DIR")
        return download(self.url, Path("downloads").absolute())

    @property
    def settings(self) -> Any:
        return validate(self.settings_class, self.config.data, "settings", under="data")

    @property
    def corpus(self) -> Path:
        given = Remembered.read(self.experiment.folder).corpus
        if given is None:
            return self.fetch()
        if not Path(given).is_dir():
            raise UserError(f"the corpus {given} is not a folder; give --corpus DIR")
        return Path(given)

    def run(self) -> None:
        with locks.waiting_for(DATA):
            inputs, sets = self._inputs(), self.experiment.sets
            stamp = Stamp.if_current(_STAMP, inputs)
            if stamp and all(n in stamp.facts["tables"] and (DATA / n).is_dir() for n in sets):
                self.say("finished earlier")
                replace(stamp, facts={**stamp.facts, **self._given()}).write(_STAMP)
                return
            self.say(f"preparing {self.corpus}" if self.needs_corpus else "preparing")
            self._refuse_to_overwrite_the_corpus()
            with self._replacing():
                self.submit(self.data)
            facts = {"tables": _digest_tables((*sets, LOCAL.name)), **self._given()}
            Stamp(inputs, facts, [f"{name}/utt2spk" for name in sets]).write(_STAMP)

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

    def _given(self) -> dict[str, Any]:
        return {"corpus": Remembered.read(self.experiment.folder).corpus, "data": self.config.data}

    def _corpus_files(self) -> list[str]:
        # A recipe may be kept inside its corpus, and links may lead in circles.
        files, seen = [], {Path.cwd(), self.corpus.resolve()}
        for parent, folders, names in os.walk(self.corpus, followlinks=True):
            fresh = {Path(parent, name).resolve(): name for name in sorted(folders)}
            folders[:] = [name for place, name in fresh.items() if place not in seen]
            seen.update(fresh)
            files += [os.path.join(parent, name) for name in names]
        return files

    def _refuse_to_overwrite_the_corpus(self) -> None:
        written = [(DATA / name).resolve() for name in (*self.experiment.sets, LOCAL.name)]
        if self.needs_corpus and (
            self.corpus == DATA.resolve() or any(map(self.corpus.is_relative_to, written))
        ):
            raise UserError(
                f"stage 0 writes to {DATA}; keep the corpus elsewhere, or use --stage 1"
            )

    @contextmanager
    def _replacing(self) -> Iterator[None]:
        """Move the old folders aside. They return on a failure, and stay if a person made them."""
        old = Stamp.read(_STAMP)
        made = old.facts["tables"] if old else {}
        names = {*self.experiment.sets, LOCAL.name, *made}
        found = _digest_tables(name for name in names if (DATA / name).exists())
        backups = (DATA / f"backup-{number}" for number in itertools.count(1))
        backup = next(path for path in backups if not path.exists())
        backup.mkdir()
        _STAMP.unlink(missing_ok=True)
        for name in found:
            (DATA / name).rename(backup / name)
        try:
            yield
        except BaseException:
            for name in names:
                shutil.rmtree(DATA / name, ignore_errors=True)
            for name in found:
                (backup / name).rename(DATA / name)
            backup.rmdir()
            if old:
                old.write(_STAMP)
                replace(Remembered.read(DATA), corpus=old.facts["corpus"]).write(DATA)
            raise
        for name in found:
            if found[name] == made.get(name):
                shutil.rmtree(backup / name)
        if any(backup.iterdir()):
            log.warning("moved what stage 0 did not leave as it was to %s", backup)
        else:
            backup.rmdir()


def refuse_other_data(config: Config, corpus: str | None) -> None:
    """For a run that skips stage 0: what it asks of that stage must be what was done."""
    if not (stamp := Stamp.read(_STAMP)):
        return
    asked = {"data": config.data, "corpus": corpus or stamp.facts["corpus"]}
    for name, before, now in differences({key: stamp.facts[key] for key in asked}, asked):
        raise UserError(
            f"{DATA} was prepared with {name} {before}, not {now}. "
            "Stage 0 (data) makes it: run with --stage 0"
        )


def _digest_tables(names: Iterable[str]) -> dict[str, str]:
    return {name: stamps.digest_files((DATA / name).glob("*")) for name in names}
