"""A recogniser beside its exports, through `pyspeech transcribe` on one core.

It compares their words on a data directory, and their cost on one short file and on long audio.
"""

import argparse
import math
import statistics
import sys
import tempfile
from pathlib import Path

import soundfile
from long_recording import join
from measure import Cost, of_command

from pyspeech.errors import run_program
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.scoring import wer

PYSPEECH = [sys.executable, "-m", "pyspeech"]
ROUNDS = 5


def transcribe(model: Path, audio: Path | str, output: Path) -> Cost:
    return of_command([*PYSPEECH, "transcribe", model, audio], output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path, help="such as egs/an4/exp/hybrid")
    parser.add_argument("data", type=Path, help="such as egs/an4/data/test, of plain files")
    parser.add_argument("--minutes", type=float, default=30, help="the least length of long audio")
    arguments = parser.parse_args()
    files, text = read_table(arguments.data / "wav.scp"), read_transcripts(arguments.data / "text")
    seconds = {path: soundfile.info(path).duration for path in files.values()}
    short = sorted(seconds, key=seconds.__getitem__)[len(seconds) // 2]
    rounds = math.ceil(60 * arguments.minutes / sum(seconds.values()))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log, long = folder / "log", folder / "long.wav"
        models = {"torch": arguments.experiment, "onnx": folder / "onnx", "int8": folder / "int8"}
        of_command([*PYSPEECH, "export", arguments.experiment, models["onnx"]], log)
        of_command([*PYSPEECH, "export", arguments.experiment, models["int8"], "--int8"], log)
        join(files, list(files) * rounds, long)
        # Taking turns shares out the changes of a machine's speed.
        turns = [[transcribe(m, short, log) for m in models.values()] for _ in range(ROUNDS)]
        print(f"The short file lasts {seconds[short]:.1f} s")
        print("model    WER  changed  short: wall s  peak MB  long: of real time  peak MB")
        words = {}
        for (kind, model), costs in zip(models.items(), zip(*turns, strict=True), strict=True):
            transcribe(model, arguments.data, log)
            words[kind] = found = read_transcripts(log)
            changed = sum(found[key] != words["torch"][key] for key in text)
            wall, cost = (
                statistics.median(each.wall for each in costs),
                transcribe(model, long, log),
            )
            print(
                f"{kind:6}{wer.score(text, found).wer:6.2f}{changed:9}{wall:15.2f}"
                f"{costs[0].megabytes:9.0f}{cost.cpu / rounds / sum(seconds.values()):20.4f}"
                f"{cost.megabytes:9.0f}",
                flush=True,
            )


if __name__ == "__main__":
    raise SystemExit(run_program(main))
