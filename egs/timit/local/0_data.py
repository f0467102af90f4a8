"""Stage 0 for TIMIT, as the Linguistic Data Consortium lays it out, in upper or lower case."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, read_lines, read_text
from pyspeech.api.recipes import LOCAL, DataStage, Settings

log = logging.getLogger("pyspeech.timit")

# Every speaker reads the two SA sentences, so they are in no set.
FILE = re.compile(r".*/(train|test)/dr\d/([fm]\w+)/(s[ix]\d+)\.(wav|phn|txt)")
SIZES = {"train": 3696, "dev": 400, "test": 192}

DEV_SPEAKERS = """
    faks0 fdac1 fjem0 mgwt0 mjar0 mmdb1 mmdm2 mpdf0 fcmh0 fkms0 mbdg0 mbwm0 mcsh0 fadg0 fdms0
    fedw0 mgjf0 mglb0 mrtk0 mtaa0 mtdt0 mthc0 mwjg0 fnmr0 frew0 fsem0 mbns0 mmjr0 mdls0 mdlf0
    mdvc0 mers0 fmah0 fdrw0 mrcs0 mrjm4 fcal1 mmwh0 fjsj0 majc0 mjsw0 mreb0 fgjd0 fjmg0 mroa0
    mteb0 mjfc0 mrjr0 fmml0 mrws1
"""
CORE_TEST_SPEAKERS = """
    mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0
    mbpm0 mklt0 fnlp0 mcmj0 mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0
"""
HELD_OUT = {
    speaker: name
    for name, speakers in (("dev", DEV_SPEAKERS), ("test", CORE_TEST_SPEAKERS))
    for speaker in speakers.split()
}

# The 48 training phones (Lee and Hon, 1989), and where the corpus's other labels go.
PHONES = """
    aa ae ah ao aw ax ay b ch cl d dh dx eh el en epi er ey f g hh ih ix
    iy jh k l m n ng ow oy p r s sh sil t th uh uw v vcl w y z zh
"""
FOLDED = {
    **{phone: phone for phone in PHONES.split()},
    "ax-h": "ax",
    "axr": "er",
    "em": "m",
    "eng": "ng",
    "hv": "hh",
    "nx": "n",
    "ux": "uw",
    **dict.fromkeys(("bcl", "dcl", "gcl"), "vcl"),
    **dict.fromkeys(("pcl", "tcl", "kcl"), "cl"),
    **dict.fromkeys(("h#", "pau"), "sil"),
    "q": None,
}


class TimitSettings(Settings):
    transcripts: Literal["phones", "words"] = "phones"


class Timit(DataStage):
    settings_class = TimitSettings

    def prepare(self) -> Mapping[str, DataDir]:
        found = find_sentences(self.corpus)
        if not found:
            raise UserError(f"{self.corpus} is not TIMIT: it should hold TRAIN/DR1 and TEST/DR1")
        phones = self.settings.transcripts == "phones"
        suffix, read = ("phn", read_phones) if phones else ("txt", read_words)
        utt2spk, text, wav = {}, {}, {}
        sets: dict[str, list[str]] = {name: [] for name in SIZES}
        for (part, speaker, sentence), files in sorted(found.items()):
            if part == "test" and speaker not in HELD_OUT:
                continue
            if missing := sorted({"wav", suffix} - files.keys()):
                other = min(files.values())
                raise UserError(f"{other} has no .{missing[0]} beside it; copy the corpus again")
            name = f"{speaker}-{sentence}"
            utt2spk[name], text[name], wav[name] = speaker, read(files[suffix]), str(files["wav"])
            sets[HELD_OUT[speaker] if part == "test" else "train"].append(name)
        for name, size in SIZES.items():
            if len(sets[name]) != size:
                log.warning("%s has %d utterances, but TIMIT's has %d", name, len(sets[name]), size)
        if phones:
            lexicon = "".join(f"{phone} {phone}\n" for phone in PHONES.split())
            (LOCAL / "lexicon.txt").write_text(lexicon)
        data = DataDir(utt2spk, text, wav)
        return {name: data.subset(utterances) for name, utterances in sets.items()}


def find_sentences(corpus: Path) -> dict[tuple[str, str, str], dict[str, Path]]:
    """Give the files of each part, speaker and sentence, by their suffixes, all in lower case."""
    found: dict[tuple[str, str, str], dict[str, Path]] = defaultdict(dict)
    for parent, _, names in os.walk(corpus, followlinks=True):
        for path in (Path(parent, name) for name in names):
            if match := FILE.fullmatch(str(path).lower()):
                found[match[1], match[2], match[3]][match[4]] = path
    return found


def read_phones(path: Path) -> str:
    phones = []
    for number, line in read_lines(path):
        match line.split():
            case [_, _, label] if label in FOLDED:
                phones.append(FOLDED[label])
            case _:
                raise UserError(
                    f"{path}, line {number}: expected a start, an end and one of TIMIT's 61 "
                    f"phones, not {line!r}"
                )
    return " ".join(filter(None, phones))


def read_words(path: Path) -> str:
    """Keep letters, in lower case, and apostrophes. The sample numbers go with the punctuation."""
    return " ".join(re.findall(r"'?[a-z][a-z']*", read_text(path).lower()))


if __name__ == "__main__":
    Timit.main()
