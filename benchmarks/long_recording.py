"""Join a data directory's audio into one long file, and give that to `pyspeech transcribe`.

Memory and WER are set beside those of the same audio in single files.
"""

import argparse
import math
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import soundfile

from pyspeech.errors import UserError, run_program
from pyspeech.kaldi.ctm import read_ctm
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.scoring import wer


def join(files: Mapping[str, str], order: Sequence[str], path: Path) -> None:
    first = soundfile.info(files[order[0]])
    with soundfile.SoundFile(path, "w", first.samplerate, first.channels) as joined:
        for key in order:
            joined.write(soundfile.read(files[key], dtype="int16")[0])


def transcribe(model: Path, files: Sequence[str], ctm: Path) -> tuple[list[str], str]:
    """All the words, file after file, and what they cost."""
    command = [sys.executable, "-m", "pyspeech", "transcribe", str(model), *files, "--format=ctm"]
    with ctm.open("wb") as output:
        process = subprocess.Popen(
            command, stdout=output, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError("pyspeech transcribe failed")
    found = read_ctm(ctm)
    words = [word.word for file in files for word in found.get(Path(file).stem, [])]
    return words, f"{usage.ru_utime + usage.ru_stime:7.1f}{usage.ru_maxrss / 1024:9.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as egs/an4/exp/hybrid")
    parser.add_argument("data", type=Path, help="such as egs/an4/data/test, of plain files")
    parser.add_argument("--minutes", type=float, default=60, help="repeat the set to at least this")
    parser.add_argument("--shuffle", action="store_true", help="change speaker at every utterance")
    arguments = parser.parse_args()
    files, text = read_table(arguments.data / "wav.scp"), read_transcripts(arguments.data / "text")
    minutes = sum(soundfile.info(path).duration for path in files.values()) / 60
    rounds = math.ceil(arguments.minutes / minutes)
    order = list(files) * rounds
    if arguments.shuffle:
        random.Random(0).shuffle(order)

    print("audio          minutes  CPU s  peak MB    WER")
    with tempfile.TemporaryDirectory() as folder:
        long, ctm = Path(folder, "long.wav"), Path(folder, "ctm")
        join(files, order, long)
        for name, inputs, keys, length in (
            ("single files", list(files.values()), list(files), minutes),
            ("one recording", [str(long)], order, rounds * minutes),
        ):
            words, cost = transcribe(arguments.model, inputs, ctm)
            score = wer.score({"all": [word for key in keys for word in text[key]]}, {"all": words})
            print(f"{name:14}{length:8.1f}{cost}{score.wer:7.2f}  [{score.errors} / {score.words}]")


if __name__ == "__main__":
    raise SystemExit(run_program(main))
