"""Stage 0 for LJ Speech: metadata.csv, and a file in wavs/ for each of its lines."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import PositiveInt

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, read_lines, split_words
from pyspeech.api.recipes import DataStage, Settings

SPEAKER = "LJ"


class LjSpeechSettings(Settings):
    held_out: PositiveInt = 250
    """The utterances in each of dev and test, which are the corpus's last."""


class LjSpeech(DataStage):
    url = "https://data.keithito.com/data/speech/LJSpeech-1.1.tar.bz2"
    # As torchaudio lists it for this address.
    checksum = "sha256:be1a30453f28eb8dd26af4101ae40cbf2c50413b1bb21936cbcdc6fae3de8aa5"
    settings_class = LjSpeechSettings

    def prepare(self) -> Mapping[str, DataDir]:
        data, size = read(self.corpus), self.settings.held_out
        names = sorted(data.utterances)
        if len(names) <= 2 * size:
            raise UserError(
                f"{self.corpus} has {len(names)} utterances, too few to hold out {size} for each "
                "of dev and test; lower data.held_out"
            )
        return {
            "train": data.subset(names[: -2 * size]),
            "dev": data.subset(names[-2 * size : -size]),
            "test": data.subset(names[-size:]),
        }


def read(corpus: Path) -> DataDir:
    found = [*corpus.glob("metadata.csv"), *corpus.glob("LJSpeech-*/metadata.csv")]
    if not found:
        raise UserError(f"{corpus} is not LJ Speech: it should hold metadata.csv and wavs")
    metadata, text, wav = found[0], {}, {}
    for number, line in read_lines(metadata):
        # Despite its name the file is no CSV: quotation marks are part of the text.
        fields, place = [field.strip() for field in line.split("|")], f"{metadata}, line {number}"
        if len(fields) != 3 or not all(fields):
            raise UserError(f"{place}: expected id|transcript|normalised transcript")
        name, _, normalised = fields
        audio = metadata.parent / "wavs" / f"{name}.wav"
        if name in text:
            raise UserError(f"{place}: {name} is listed twice; remove one line")
        if not audio.is_file():
            raise UserError(f"{place}: there is no recording wavs/{name}.wav; unpack it again")
        text[name], wav[name] = " ".join(split_words(normalised.lower())), str(audio)
    return DataDir(dict.fromkeys(text, SPEAKER), text, wav)


if __name__ == "__main__":
    LjSpeech.main()
