"""A streaming recogniser's WER with a stream for each file, and its cost on one long stream."""

import argparse
import json
import math
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
from long_recording import join
from measure import of_command
from single_files import CHANGES

from pyspeech.api.models import Transcriber
from pyspeech.errors import run_program
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.scoring import wer


def streamed(model: Transcriber, samples: np.ndarray, rate: int, pieces: int) -> list[str]:
    """The final words, when the samples come in so many pieces of random sizes."""
    stream = model.stream(rate=rate, align=False)
    cuts = [0, *sorted(np.random.default_rng(0).integers(len(samples), size=pieces - 1)), None]
    results = [each for a, b in pairwise(cuts) for each in stream.accept(samples[a:b])]
    return [word for each in results + stream.finish() if each.is_final for word in each.words]


def single_files(model: Transcriber, data: Path) -> None:
    audio = {key: soundfile.read(path) for key, path in read_table(data / "wav.scp").items()}
    text, found = read_transcripts(data / "text"), {}
    print(f"The network looks {1000 * model.stream().look_ahead:.0f} ms ahead")
    for name, change in CHANGES.items():
        found[name] = {k: streamed(model, change(x), rate, 1) for k, (x, rate) in audio.items()}
        print(f"A stream for each file, {name}: WER {wer.score(text, found[name]).wer:.2f}")
    whole = found["as they are"]
    changed = sum(streamed(model, x, rate, 200) != whole[k] for k, (x, rate) in audio.items())
    print(f"Cut into 200 pieces each, {changed} of {len(audio)} transcripts change", flush=True)


def long_stream(model: Path, data: Path, minutes: float, folder: Path) -> None:
    files, text = read_table(data / "wav.scp"), read_transcripts(data / "text")
    seconds = sum(soundfile.info(path).duration for path in files.values())
    rounds, audio, log = math.ceil(60 * minutes / seconds), folder / "long.wav", folder / "log"
    join(files, order := list(files) * rounds, audio)
    command = [sys.executable, "-m", "pyspeech", "transcribe", "--stream", "--format=json"]
    cost = of_command([*command, model, audio], log)
    results = map(json.loads, log.read_text(encoding="utf-8").splitlines())
    words = [word for each in results if each["final"] for word in each["text"].split()]
    score = wer.score({"all": [word for key in order for word in text[key]]}, {"all": words})
    print(
        f"One stream of {rounds * seconds / 60:.0f} minutes: WER {score.wer:.2f}, "
        f"{cost.cpu / rounds / seconds:.4f} of real time with start-up, {cost.megabytes:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as egs/an4/exp/streaming, or its export")
    parser.add_argument("data", type=Path, help="such as egs/an4/data/test, of plain files")
    parser.add_argument(
        "--minutes",
        type=float,
        nargs="*",
        default=[5, 60],
        help="the least lengths of the long streams, which repeat the set",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for minutes in arguments.minutes:
            long_stream(arguments.model, arguments.data, minutes, Path(folder))
    single_files(Transcriber(arguments.model), arguments.data)


if __name__ == "__main__":
    raise SystemExit(run_program(main))
