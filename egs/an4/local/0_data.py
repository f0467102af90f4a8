"""Stage 0 for AN4, as Carnegie Mellon University lays it out."""

import re
import shutil
from collections.abc import Mapping

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, read_lines
from pyspeech.api.recipes import LOCAL, DataStage

# AN4 has no development set, so these training speakers make one.
DEV_SPEAKERS = {"fash", "flmm2", "fwxs", "mdcs2", "mjbh", "mmal", "mrjc2", "mtje"}


class An4(DataStage):
    url = "https://github.com/cmusphinx/an4/archive/HEAD.tar.gz"

    def prepare(self) -> Mapping[str, DataDir]:
        etc = self.corpus / "etc"
        if not (etc / "an4.dic").is_file():
            raise UserError(f"{self.corpus} is not AN4: it should hold etc/an4.dic and wav/")
        shutil.copyfile(etc / "an4.dic", LOCAL / "lexicon.txt")
        shutil.copyfile(etc / "an4.lm", LOCAL / "lm.arpa")
        train = self.read("train")
        dev = {name for name, speaker in train.utt2spk.items() if speaker in DEV_SPEAKERS}
        return {
            "train": train.subset(train.utt2spk.keys() - dev),
            "dev": train.subset(dev),
            "test": self.read("test"),
        }

    def read(self, part: str) -> DataDir:
        corpus = self.corpus
        listed = read_lines(corpus / f"etc/an4_{part}.fileids")
        audio = {path.stem: path for path in (corpus / f"wav/{line}.wav" for _, line in listed)}
        transcription = corpus / f"etc/an4_{part}.transcription"
        utt2spk, text, wav = {}, {}, {}
        for number, line in read_lines(transcription):
            match = re.fullmatch(r"(.*)\(((\w+)-(\w+)-(\w+))\)", line)
            if not match or match[2] not in audio:
                raise UserError(
                    f"{transcription}, line {number}: expected words, then in brackets a "
                    f"recording that an4_{part}.fileids lists"
                )
            words, recording, prompt, speaker, microphone = match.groups()
            name = f"{speaker}-{prompt}-{microphone}"
            utt2spk[name], wav[name] = speaker, str(audio[recording])
            text[name] = " ".join(word for word in words.split() if word not in ("<s>", "</s>"))
        return DataDir(utt2spk, text, wav)


if __name__ == "__main__":
    An4.main()
