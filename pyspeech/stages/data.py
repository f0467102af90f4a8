"""Stage 0: from a corpus to Kaldi data directories. Each recipe subclasses it."""

import logging
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

from pyspeech import locks, stamps
from pyspeech.backups import waiting_place
from pyspeech.configuration import differences, validate
from pyspeech.errors import UserError, some, suggest
from pyspeech.kaldi.datadir import DataDir
from pyspeech.settings import Settings
from pyspeech.stages import data_folders
from pyspeech.stages.data_folders import Made
from pyspeech.stages.download import download
from pyspeech.stages.remembered import Remembered
from pyspeech.stages.sources import corpus_files
from pyspeech.stages.stage import Stage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA, LOCAL
from pyspeech.tasks.settings import Config
from pyspeech.tasks.system import Job

log = logging.getLogger(__name__)

_STAMP = DATA / stamps.FILE_NAME
_REPLACING = "being replaced"


class DataStage(Stage):
    number, name = 0, "data"

    url: ClassVar[str | None] = None
    """A tar archive of the corpus, for when --corpus is not given."""
    checksum: ClassVar[str | None] = None
    """The archive's checksum as its publisher gives it: `md5:HEX` or `sha256:HEX`."""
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
        return download(self.url, Path("downloads").absolute(), self.checksum)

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
            _recover()
            inputs, sets = self._inputs(), self.experiment.sets
            stamp = Stamp.if_current(_STAMP, inputs)
            if stamp and all((DATA / name / "utt2spk").exists() for name in sets):
                self.say("finished earlier")
                replace(stamp, facts={**stamp.facts, **self._given()}).write(_STAMP)
                return
            self.say(f"preparing {self.corpus}" if self.needs_corpus else "preparing")
            self._refuse_to_overwrite_the_corpus()
            with self._replacing():
                self.submit(self.data)
                written = [name for name in sets if (DATA / name).is_dir()]
                facts = {**asdict(Made.now([*written, LOCAL.name])), **self._given()}
                Stamp(inputs, facts, [f"{name}/utt2spk" for name in written]).write(_STAMP)

    def data(self, job: Job) -> None:
        LOCAL.mkdir(exist_ok=True)
        sets, made_before = self.prepare(), _made(Stamp.read(_STAMP)).tables
        for name in self.experiment.sets:
            if name in sets and not sets[name].utt2spk:
                raise UserError(f"the {name} set is empty; is --corpus the whole corpus?")
            own = name not in made_before and (waiting_place(DATA / name) / "utt2spk").exists()
            if name not in sets and not own:
                raise UserError(
                    f"this recipe makes no set {name}, and {DATA / name} is no data directory of "
                    f"your own; {suggest(name, sets)}"
                )
        for name in filter(sets.__contains__, self.experiment.sets):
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
        return {**inputs, "corpus": stamps.digest_dates(corpus_files(self.corpus))}

    def _given(self) -> dict[str, Any]:
        return {"corpus": Remembered.read(self.experiment.folder).corpus, "data": self.config.data}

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
        """Hold the old folders aside. They return on a failure, and a person's files always."""
        old = Stamp.read(_STAMP)
        made = _made(old)
        names = {*self.experiment.sets, LOCAL.name, *made.tables}
        if old:
            replace(old, facts={**old.facts, _REPLACING: True}).write(_STAMP)
        data_folders.set_aside(names)
        try:
            yield
        except BaseException:
            data_folders.restore(names)
            if old:
                old.write(_STAMP)
                replace(Remembered.read(DATA), corpus=old.facts["corpus"]).write(DATA)
            raise
        data_folders.settle(made)


def _made(stamp: Stamp | None) -> Made:
    return Made(stamp.facts["tables"], stamp.facts.get("files")) if stamp else Made({})


def _recover() -> None:
    """Put data/ in order after a stage 0 that was killed."""
    stamp = Stamp.read(_STAMP)
    if stamp and not stamp.facts.get(_REPLACING):
        data_folders.settle(Made({}))
        return
    data_folders.recover()
    if stamp:
        replace(stamp, facts={**stamp.facts, _REPLACING: False}).write(_STAMP)
    elif backups := sorted(map(str, DATA.glob("backup-*"))):
        log.warning("stage 0 did not finish before; earlier data is in %s", some(backups))


def check_skipped(config: Config, corpus: str | None) -> None:
    """For a run that skips stage 0: that stage must have ended, and done what the run asks."""
    if (names := data_folders.waiting()) and not locks.is_held(DATA / "lock"):
        places = some(str(waiting_place(DATA / name)) for name in names)
        raise UserError(
            f"stage 0 was interrupted, and left the earlier data in {places}. "
            "Run with --stage 0, which brings it back"
        )
    if not (stamp := Stamp.read(_STAMP)):
        return
    asked = {"data": config.data, "corpus": corpus or stamp.facts["corpus"]}
    for name, before, now in differences({key: stamp.facts[key] for key in asked}, asked):
        raise UserError(
            f"{DATA} was prepared with {name} {before}, not {now}. "
            "Stage 0 (data) makes it: run with --stage 0"
        )
