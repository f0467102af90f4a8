"""Stage 0 for any subsets of LibriSpeech and Mini LibriSpeech, as OpenSLR lays them out."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, hold_out_speakers, read_lines
from pyspeech.api.recipes import DataStage, Settings, download

log = logging.getLogger("pyspeech.librispeech")

Subset = Literal[
    "train-clean-100",
    "train-clean-360",
    "train-other-500",
    "dev-clean",
    "dev-other",
    "test-clean",
    "test-other",
    "train-clean-5",
    "dev-clean-2",
]
MINI = ("train-clean-5", "dev-clean-2")
HELD_OUT_SHARE = 0.1


class LibriSpeechSettings(Settings):
    train: tuple[Subset, ...] = Field(("train-clean-100",), min_length=1)
    dev: tuple[Subset, ...] = ("dev-clean",)
    test: tuple[Subset, ...] = ("test-clean",)
    """The first of a list is named dev or test. For an empty list, speakers leave train."""
    mirror: str = Field("https://www.openslr.org/resources", pattern="^https?://")

    @property
    def subsets(self) -> tuple[str, ...]:
        return self.train + self.dev + self.test

    @model_validator(mode="after")
    def _use_each_once(self) -> Self:
        for subset in self.subsets:
            if self.subsets.count(subset) > 1:
                raise ValueError(f"{subset} is listed twice; give it to one of train, dev and test")
        return self


class LibriSpeech(DataStage):
    settings_class = LibriSpeechSettings

    def fetch(self) -> Path:
        downloads, mirror = Path("downloads").absolute(), self.settings.mirror.rstrip("/")
        for subset in self.settings.subsets:
            resource = f"{mirror}/{31 if subset in MINI else 12}"
            listing = f"{resource}/md5sum.txt"
            download(f"{resource}/{subset}.tar.gz", downloads / subset, checksum_url=listing)
        return downloads

    def prepare(self) -> Mapping[str, DataDir]:
        sets = {"train": read(self.corpus, *self.settings.train)}
        for name, subsets in (("dev", self.settings.dev), ("test", self.settings.test)):
            if not subsets:
                sets["train"], sets[name] = hold_out_speakers(sets["train"], HELD_OUT_SHARE)
                log.info("data.%s is empty, so part of train is held out", name)
            for index, subset in enumerate(subsets):
                sets[subset.replace("-", "_") if index else name] = read(self.corpus, subset)
        return sets


def read(corpus: Path, *subsets: str) -> DataDir:
    utt2spk, text, wav = {}, {}, {}
    for chapter in (path for subset in subsets for path in find_chapters(corpus, subset)):
        for number, line in read_lines(chapter):
            name, *words = line.split()
            audio = chapter.parent / f"{name}.flac"
            if not (re.fullmatch(r"\d+-\d+-\d+", name) and audio.is_file()):
                raise UserError(
                    f"{chapter}, line {number}: there is no recording {name}.flac; "
                    "unpack the subset again"
                )
            utt2spk[name], text[name], wav[name] = name.split("-")[0], " ".join(words), str(audio)
    return DataDir(utt2spk, text, wav)


def find_chapters(corpus: Path, subset: str) -> list[Path]:
    """Find a subset's transcripts, whether it was unpacked with the others or on its own."""
    for parent in (corpus / subset / "LibriSpeech", corpus, corpus / "LibriSpeech"):
        if chapters := sorted(parent.glob(f"{subset}/*/*/[0-9]*.trans.txt")):
            return chapters
    raise UserError(
        f"{corpus} holds no LibriSpeech/{subset}; unpack it there, or list the subsets that you "
        "have in data.train, data.dev and data.test"
    )


if __name__ == "__main__":
    LibriSpeech.main()
