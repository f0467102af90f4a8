"""The WER of a data directory's recordings as single files, beside that with speaker statistics.

The files are also tried as if recorded otherwise.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import torch

from pyspeech.api.models import Transcriber
from pyspeech.data import cmvn_prior
from pyspeech.errors import run_program
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.scoring import wer

CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as they are": lambda samples: samples,
    "20 dB quieter": lambda samples: samples / 10,
    "tilted by 6 dB an octave": lambda samples: np.convolve(samples, [0.5, -0.48], "same"),
    "padded with zeros": lambda samples: np.pad(samples, 4000),
}


def transcribe_changed(model: Transcriber, path: str, change: str) -> list[str]:
    samples, rate = soundfile.read(path)
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        soundfile.write(file.name, CHANGES[change](samples), rate)
        return model.transcribe(file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path, help="such as egs/an4/exp/hybrid")
    parser.add_argument("data", type=Path, help="one of its sets, such as egs/an4/data/test")
    parser.add_argument(
        "--prior-frames",
        type=float,
        nargs="+",
        default=[cmvn_prior.PRIOR_FRAMES],
        help="weights of the typical speaker to try, on dev",
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    data, model = arguments.data, Transcriber(arguments.experiment)
    references, files = read_transcripts(data / "text"), read_table(data / "wav.scp")

    def show(name: str, hypotheses: wer.Transcripts) -> None:
        score = wer.score(references, hypotheses)
        print(f"{name:28}{score.wer:6.2f}  [{score.errors} / {score.words}]", flush=True)

    show("the recipe", read_transcripts(arguments.experiment / data.name / "hyp.txt"))
    found = model.directory(data, align=False)
    show("the data directory", {each.utterance.key: each.text.split() for each in found})
    for frames in arguments.prior_frames:
        cmvn_prior.PRIOR_FRAMES = frames
        print(f"single files, with a prior of {frames:g} frames")
        for change in CHANGES:
            show(f"  {change}", {k: transcribe_changed(model, p, change) for k, p in files.items()})


if __name__ == "__main__":
    raise SystemExit(run_program(main))
