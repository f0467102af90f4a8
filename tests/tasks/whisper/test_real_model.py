"""The published Whisper tiny on real speech. It is downloaded, so these tests are slow ones."""

import json

import numpy as np
import pytest
import soundfile

from pyspeech import cli
from pyspeech.features.settings import FeatureSettings
from pyspeech.pretrained import sources
from pyspeech.tasks.whisper.recogniser import WhisperRecogniser
from pyspeech.tasks.whisper.saved import SavedModel
from pyspeech.tokens.normalisation import normalise

pytestmark = pytest.mark.slow

TINY = "openai/whisper-tiny"
DATE = "wav/an4test_clstk/fcaw/cen8-fcaw-b.wav"


def test_its_words_are_the_corpus_and_its_times_are_kaldis(an4, kaldi_an4, capsys):
    lines = map(str.split, (kaldi_an4 / "test.ctm").read_text().splitlines())
    starts, words = zip(*((float(x[2]), x[4]) for x in lines if x[0] == "fcaw-cen8-b"), strict=True)
    assert cli.main(["transcribe", TINY, str(an4 / DATE), "--format", "json"]) == 0
    [heard] = json.loads(capsys.readouterr().out)["utterances"]
    assert normalise(heard["text"], "en") == " ".join(words).lower()
    # It writes ELEVEN TWENTY SEVEN FIFTY SEVEN as three numbers.
    expected = [starts[0], starts[1], starts[3]]
    assert [word["start"] for word in heard["words"]] == pytest.approx(expected, abs=0.35)


def test_a_few_states_of_padding_give_what_all_of_them_do(an4):
    samples, _ = soundfile.read(an4 / DATE, dtype="int16")
    shift = FeatureSettings(sample_rate=16_000).shift_samples
    frames = samples[: len(samples) // shift * shift].reshape(-1, shift).astype(np.float32)
    digits = []
    for states in (96, 1500):
        saved = SavedModel(sources.locate(TINY).folder, TINY, states)
        recogniser = WhisperRecogniser(saved, "en", "cpu")
        [(_, outputs)] = recogniser.runner.run([("", frames)])
        words = recogniser.search(outputs)[0].symbols
        digits.append("".join(filter(str.isdigit, "".join(words))))
    assert digits == ["112757", "112757"]
