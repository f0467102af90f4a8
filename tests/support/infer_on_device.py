"""Compare inference on the simulated GPU with the CPU's, in test_inference.py's recipe.

It is a program, because importing `pretend_gpu` changes torch for the rest of the process.
"""

import sys
from pathlib import Path

import numpy as np

import pretend_gpu
from pyspeech.api.models import Aligner, Detector, Embedder, Transcriber, Voice
from pyspeech.experiment.registry import find_system, open_experiment
from pyspeech.experiment.system import Job
from pyspeech.kaldi.archive import read_ark

DATA, AUDIO = Path(sys.argv[1]), "corpus/my audio/test0.flac"


def system(name):
    experiment = open_experiment(Path("exp", name), DATA)
    return find_system(experiment.config.task)(experiment)


def decoded(name, device):
    recogniser = system(name)
    found = recogniser.recognise("dev", Job(1, 4, device), recogniser.config.decode.grid()[:1])
    return [each.symbols for each in found[0].values()]


def aligned(device):
    """Stage 2's alignments, as one job of many."""
    hybrid = system("hybrid")
    hybrid.align(Job(4, 4, device))
    return [states.tolist() for _, states in read_ark(hybrid.targets / "dev/ali.4.ark")]


EXACT = [
    aligned,
    lambda device: decoded("hybrid", device),
    lambda device: decoded("joint", device),
    lambda device: Transcriber("exp/graph", device=device).file(AUDIO),
    lambda device: Aligner("exp/hybrid", device=device).file(AUDIO, "grave aigu"),
    lambda device: [(e.word, e.start) for e in Detector("exp/events", device=device).detect(AUDIO)],
    lambda device: len(Voice("exp/tts", device=device).synthesize("grave")),
]


def on_both(work):
    expected = work("cpu")
    with pretend_gpu.active() as counts:
        found = work(str(pretend_gpu.DEVICE))
    assert counts.ops, "the device was not used"
    return found, expected


for work in EXACT:
    found, expected = on_both(work)
    assert found == expected, (found, expected)
files = [AUDIO, AUDIO.replace("0", "1")]
vectors = on_both(lambda device: list(Embedder("exp/speaker", device=device).files(files)))
np.testing.assert_allclose(*vectors, atol=1e-4)
