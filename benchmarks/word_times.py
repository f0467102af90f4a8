"""How near the times of `pyspeech align` come to those of a reference CTM file."""

import argparse
from pathlib import Path

import numpy as np
import torch

from pyspeech.api.models import Aligner, Transcriber
from pyspeech.errors import UserError, run_program
from pyspeech.kaldi.ctm import read_ctm

LIMITS = (20, 60, 100, 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as egs/an4/exp/hybrid")
    parser.add_argument("data", type=Path, help="such as egs/an4/data/test, without `segments`")
    parser.add_argument("reference", type=Path, help="a CTM file with all its words")
    parser.add_argument(
        "--transcribe",
        choices=("aligned", "spread"),
        help="judge the times of `pyspeech transcribe` instead, where all its words are right",
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    reference, errors = read_ctm(arguments.reference), []
    if arguments.transcribe:
        align = arguments.transcribe == "aligned"
        transcripts = Transcriber(arguments.model).directory(arguments.data, align=align)
    else:
        transcripts = Aligner(arguments.model).directory(arguments.data)
    for found in transcripts:
        expected = reference.get(found.utterance.key, [])
        if [word.word for word in expected] != found.text.split():
            if arguments.transcribe:
                continue
            raise UserError(f"{arguments.reference} has other words for {found.utterance.key}")
        pairs = zip(found.words, expected, strict=True)
        errors += [(ours.start - theirs.start, ours.end - theirs.end) for ours, theirs in pairs]

    print(f"{len(errors)} words", *(f"<= {limit} ms".rjust(10) for limit in LIMITS), " median ms")
    for name, late in zip(("starts", "ends"), np.rint(1000 * np.array(errors).T), strict=True):
        shares = (f"{np.mean(np.abs(late) <= limit):10.1%}" for limit in LIMITS)
        print(f"{name:9}", *shares, f"{np.median(late):+10.0f}")


if __name__ == "__main__":
    raise SystemExit(run_program(main))
