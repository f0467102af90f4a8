"""Stage 0 for your own data: data directories, or anything that `pyspeech data import` takes."""

import logging
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, ImportSettings, combine, hold_out_speakers, import_corpus
from pyspeech.api.recipes import DATA, LOCAL, DataStage

log = logging.getLogger("pyspeech.custom")

KALDI_FILES = {
    "dict": ("lexicon.txt", "lexiconp.txt", "silence_phones.txt", "optional_silence.txt"),
    "lang": ("G.fst", "words.txt", "phones/align_lexicon.txt"),
}


class CustomSettings(ImportSettings):
    test_share: float = Field(0.1, gt=0, lt=1)
    """The share of `train` to hold out where the corpus has no `test`."""
    dev_share: float = Field(0.1, gt=0, lt=1)
    """The share of `train` to hold out where the corpus has no `dev`."""
    min_dev_speakers: int = Field(1, ge=1)
    """A `dev` with fewer takes speakers from `train`, which keeps at least two."""


class Custom(DataStage):
    settings_class = CustomSettings
    takes_file = True

    def prepare(self) -> Mapping[str, DataDir]:
        corpus, settings = self.corpus, self.settings
        sets = self.read_sets()
        split = hold_out_speakers if "test" in sets else hold_out_some_speaker
        for name, share in (("test", settings.test_share), ("dev", settings.dev_share)):
            if name not in sets:
                sets["train"], sets[name] = split(sets["train"], share)
                log.info("The corpus has no %s set, so part of train is held out", name)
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
        copy_lexicon_and_language_model(corpus if corpus.is_dir() else corpus.parent)
        return sets

    def read_sets(self) -> dict[str, DataDir]:
        """The corpus's own sets. If it has none, all of it is `train`."""
        corpus = self.corpus
        if is_data_directory(corpus):
            folders = {"train": corpus}
        elif any(is_data_directory(corpus / name) for name in self.experiment.sets):
            folders = {n: corpus / n for n in self.experiment.sets if (corpus / n).is_dir()}
        else:
            imported = import_corpus(corpus, self.settings)
            if listing := imported.write_left_out(LOCAL):
                log.warning("%s lists all that was left out", listing)
            sets = dict(imported.sets) or {"train": imported.data}
            if "train" not in sets:
                raise UserError(f"{corpus} has the sets {', '.join(sets)}, but no train")
            return sets
        if "train" not in folders:
            raise UserError(f"{corpus} has no folder train beside {', '.join(folders)}")
        if given := sorted(self.settings.model_fields_set & ImportSettings.model_fields.keys()):
            raise UserError(
                f"data.{given[0]} has no effect on data directories, which are used as they are; "
                "leave it out"
            )
        return {name: anchored(DataDir.read(folder), corpus) for name, folder in folders.items()}


def is_data_directory(folder: Path) -> bool:
    return any((folder / table).is_file() for table in ("utt2spk", "wav.scp", "feats.scp"))


def hold_out_some_speaker(data: DataDir, share: float) -> tuple[DataDir, DataDir]:
    """Raise the share to that of the smallest speaker, if two others would be left to train on."""
    sizes = [len(utterances) for utterances in data.spk2utt.values()]
    smallest = min(sizes) / sum(sizes) if len(sizes) > 2 else 0
    return hold_out_speakers(data, max(share, smallest))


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
