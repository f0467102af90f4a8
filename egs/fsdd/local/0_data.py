"""Stage 0 for the Free Spoken Digit Dataset, whose files are named digit_speaker_take.wav."""

import re
from collections.abc import Mapping

from pyspeech.api import UserError
from pyspeech.api.data import DataDir
from pyspeech.api.recipes import LOCAL, DataStage

DIGITS = {
    "zero": "Z IH R OW",
    "one": "W AH N",
    "two": "T UW",
    "three": "TH R IY",
    "four": "F AO R",
    "five": "F AY V",
    "six": "S IH K S",
    "seven": "S EH V AH N",
    "eight": "EY T",
    "nine": "N AY N",
}


class Fsdd(DataStage):
    url = "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/HEAD.tar.gz"

    def prepare(self) -> Mapping[str, DataDir]:
        corpus = self.corpus
        utt2spk, text, wav = {}, {}, {}
        sets: dict[str, list[str]] = {"train": [], "dev": [], "test": []}
        for path in (*corpus.glob("*.wav"), *corpus.glob("recordings/*.wav")):
            if match := re.fullmatch(r"(\d)_(\w+)_(\d+)", path.stem):
                digit, speaker, take = int(match[1]), match[2], int(match[3])
                name = f"{speaker}-{digit}-{take:02}"
                utt2spk[name], text[name], wav[name] = speaker, list(DIGITS)[digit], str(path)
                sets["test" if take < 5 else "dev" if take < 10 else "train"].append(name)
        if not utt2spk:
            raise UserError(f"{corpus} is not FSDD: it should hold recordings/0_george_0.wav")
        lexicon = "".join(f"{word} {phones}\n" for word, phones in DIGITS.items())
        (LOCAL / "lexicon.txt").write_text(lexicon)
        data = DataDir(utt2spk, text, wav)
        return {name: data.subset(utterances) for name, utterances in sets.items()}


if __name__ == "__main__":
    Fsdd.main()
