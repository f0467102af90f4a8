"""Stage 0 for yesno, in which 0_1_1_0_0_1_0_1.wav says NO YES YES NO NO YES NO YES."""

import re
from collections.abc import Mapping

from pyspeech.api import UserError
from pyspeech.api.data import DataDir
from pyspeech.api.recipes import LOCAL, DataStage

WORDS = {"0": "NO", "1": "YES"}
LEXICON = "NO N\nYES Y\n"
DEV_STEP = 6


class YesNo(DataStage):
    url = "https://www.openslr.org/resources/1/waves_yesno.tar.gz"

    def prepare(self) -> Mapping[str, DataDir]:
        corpus = self.corpus
        paths = (*corpus.glob("*.wav"), *corpus.glob("waves_yesno/*.wav"))
        wav = {path.stem: str(path) for path in paths if re.fullmatch(r"[01](_[01])+", path.stem)}
        if not wav:
            raise UserError(f"{corpus} is not yesno: it should hold 0_0_0_0_1_1_1_1.wav")
        text = {name: " ".join(WORDS[digit] for digit in name.split("_")) for name in wav}
        data = DataDir(dict.fromkeys(wav, "global"), text, wav)
        (LOCAL / "lexicon.txt").write_text(LEXICON)

        # Kaldi's recipe tests on the recordings that begin with YES, and has no dev set.
        test = [name for name in data.utterances if name.startswith("1")]
        rest = [name for name in data.utterances if name.startswith("0")]
        dev = rest[DEV_STEP // 2 :: DEV_STEP]
        sets = {"train": set(rest) - set(dev), "dev": dev, "test": test}
        return {name: data.subset(utterances) for name, utterances in sets.items()}


if __name__ == "__main__":
    YesNo.main()
