"""Streaming models whose words are tones, and a recording of several utterances."""

import numpy as np
import pytest
import soundfile

import tones
from inline import run_inline
from pyspeech import cli
from pyspeech.kaldi.tables import read_transcripts
from tone_models import HYBRID, SHARED

RUNNING = "input.cmvn=running"
CAUSAL = "{name: convolutional, subsampling: 4, width: 24, layers: 2, kernel: 7, look_ahead: 2}"
ASR = tones.CTC.replace(tones.CTC.splitlines()[4], f"model: {CAUSAL}"), RUNNING, "train.passes=10"
MODELS = {
    "hybrid": (SHARED + HYBRID, RUNNING, "decode.lattices=true"),
    "ctc": ASR,
    "transducer": (*ASR, "transducer.width=24", "loss.ctc_weight=0.3", "decode.search=beam"),
}


@pytest.fixture(scope="session")
def streaming_recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streaming")
    tones.write_recipe_data(folder, train=8, dev=1, test=1)
    return folder


@pytest.fixture(scope="session")
def trained(streaming_recipe):
    """Give a model's folder by its name. One that ends in `.onnx` is exported."""

    def folder(name):
        path = streaming_recipe / "exp" / name
        if not path.exists() and path.suffix:
            assert cli.main(["export", str(folder(path.stem)), str(path)]) == 0
        elif not path.exists():
            run_inline(streaming_recipe, name, *MODELS[name])
        return path

    return folder


@pytest.fixture(scope="session")
def talk(streaming_recipe):
    """Samples at 8 kHz, and each utterance's words. They begin every 3 s, and last 1.2 s."""
    text, random = read_transcripts(streaming_recipe / "data/test/text"), np.random.default_rng(0)
    parts = []
    for key in text:
        samples, _ = soundfile.read(streaming_recipe / f"corpus/my audio/{key}.flac")
        parts += [samples, random.normal(0, 0.003, 24_000 - len(samples))]
    samples = np.rint(32768 * np.concatenate(parts[:-1])).astype(np.int16)
    return samples, [tuple(words) for words in text.values()]
