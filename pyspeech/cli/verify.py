"""`pyspeech verify`: whether a recording is of the same speaker as others."""

import argparse
from pathlib import Path

from pyspeech.cli.files import add_channel, keyed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an experiment, or its folder `final`")
    parser.add_argument("enrolment", type=Path, nargs="+", help="recordings of one speaker")
    parser.add_argument("test", type=Path, help="the recording in question")
    add_channel(parser)


def run(arguments: argparse.Namespace) -> None:
    files = keyed([*arguments.enrolment, arguments.test])
    import numpy as np

    from pyspeech.tasks.speaker.embedder import Embedder
    from pyspeech.tasks.speaker.verifier import Verifier

    embedder = Embedder(arguments.model, arguments.channel)
    verifier = Verifier.read(embedder.folder)
    embeddings = np.array([embedder.embed(path) for _, path in files], float)
    score = verifier.score(embeddings[:-1], embeddings[-1])
    decision = "same" if score >= verifier.threshold else "different"
    print(f"{decision} score {score:.4f} threshold {verifier.threshold:.4f}")
