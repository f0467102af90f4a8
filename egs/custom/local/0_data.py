"""Stage 0 for your own data directories."""

import logging
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, combine, hold_out_speakers
from pyspeech.api.recipes import DATA, LOCAL, DataStage, Settings

log = logging.getLogger("pyspeech.custom")

KALDI_FILES = {
    "dict": ("lexicon.txt", "lexiconp.txt", "silence_phones.txt", "optional_silence.txt"),
    "lang": ("G.fst", "words.txt", "phones/align_lexicon.txt"),
}


class CustomSettings(Settings):
    dev_share: float = Field(0.1, gt=0, lt=1)
    """The share of `train` to hold out where the corpus has no `dev`."""
    min_dev_speakers: int = Field(1, ge=1)
    """A `dev` with fewer takes speakers from `train`, which keeps at least two."""


class Custom(DataStage):
    settings_class = CustomSettings

    def prepare(self) -> Mapping[str, DataDir]:
        corpus = self.corpus
        for name in ("train", "test"):
            if not (corpus / name).is_dir():
                raise UserError(
                    f"{corpus} has no folder {name}; --corpus holds the Kaldi data directories "
                    "train, test and, if you have one, dev"
                )
        sets = {
            name: anchored(DataDir.read(corpus / name), corpus)
            for name in self.experiment.sets
            if (corpus / name).is_dir()
        }
        if "dev" not in sets:
            sets["train"], sets["dev"] = hold_out_speakers(sets["train"], self.settings.dev_share)
            log.info("The corpus has no dev set, so part of train is held out")
        lacking = self.settings.min_dev_speakers - len(sets["dev"].speakers)
        if moved := sets["train"].speakers[2:][: max(lacking, 0)]:
            train = sets["train"]
            taken = {key for key, speaker in train.utt2spk.items() if speaker in moved}
            sets["dev"] = combine([sets["dev"], train.subset(taken)])
            sets["train"] = train.subset(train.utt2spk.keys() - taken)
            log.info("dev has too few speakers, so it takes %s from train", ", ".join(moved))
        for name in sets:
            for extra in (corpus / name / file for file in ("ctm", "trials", "enrolment")):
                if extra.is_file():
                    (DATA / name).mkdir(exist_ok=True)
                    shutil.copyfile(extra, DATA / name / extra.name)
        copy_lexicon_and_language_model(corpus)
        return sets


def copy_lexicon_and_language_model(corpus: Path) -> None:
    for name in ("lexicon.txt", "lexiconp.txt", "lm.arpa", "lm.txt"):
        for source in (corpus / name, corpus / f"{name}.gz"):
            if source.is_file():
                shutil.copyfile(source, LOCAL / name)
    for folder, names in KALDI_FILES.items():
        for name in names:
            for source in (corpus / "local" / folder / name, corpus / folder / name):
                if source.is_file():
                    (LOCAL / folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, LOCAL / folder / name)


def anchored(data: DataDir, corpus: Path) -> DataDir:
    """Make the tables' paths and commands mean from anywhere what they mean in the corpus."""

    def anchor(location: str) -> str:
        if location.endswith("|"):
            return f"cd {shlex.quote(str(corpus))} && {location}"
        return str(corpus / Path(location).expanduser())

    def each(table: dict[str, str] | None) -> dict[str, str] | None:
        return table and {key: anchor(location) for key, location in table.items()}

    return replace(data, wav=each(data.wav), feats=each(data.feats), cmvn=each(data.cmvn))


if __name__ == "__main__":
    Custom.main()
