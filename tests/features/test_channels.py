"""The channel that single files are heard on, when nobody names one."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal

from pyspeech.errors import UserError
from pyspeech.features.settings import FeatureSettings
from pyspeech.inference.audio_input import AudioInput

RATE = 16000
TIME = np.arange(3 * RATE) / RATE
NOISES = np.random.default_rng(0).normal(0, 1, (4, len(TIME)))
# Bursts of noise stand for syllables.
SPEECH = 0.1 * NOISES[0] * (TIME % 0.6 < 0.3)
OTHER_SPEECH = 0.2 * NOISES[1] * (TIME % 1 > 0.7)
MUSIC = 0.2 * np.sin(2 * np.pi * 880 * TIME) * np.exp(-8 * (TIME % 0.5))
HISS, HUM = 0.01 * NOISES[2], 0.5 * np.sin(2 * np.pi * 50 * TIME)
NONE, CLICK = 0 * TIME, 0.9 * (TIME == 1)


def features(path, channel=None):
    return AudioInput(Path("model"), FeatureSettings(), 1000, channel).features(path)


@pytest.mark.parametrize(
    ("name", "channels", "expected"),
    [
        ("centre.wav", [NONE, NONE, SPEECH, NONE, NONE, NONE], 2),
        ("film.wav", [MUSIC, MUSIC, SPEECH, HUM, HISS, HISS], 2),
        ("film_7.1.flac", [MUSIC, MUSIC, SPEECH, NONE, *[HISS] * 4], 2),
        ("film.ogg", [MUSIC, SPEECH, MUSIC, NONE, NONE, NONE], 1),
        ("right.wav", [NONE, SPEECH], 1),
        ("hiss.wav", [HISS, SPEECH + HISS / 10], 1),
        ("hum.wav", [HUM, SPEECH / 10], 1),
        ("click.wav", [CLICK, SPEECH], 1),
        ("crosstalk.wav", [SPEECH / 200, SPEECH], 1),
        ("steady_sound.wav", [NONE, HISS], 1),
        ("call.wav", [SPEECH / 100, OTHER_SPEECH], 0),
        ("panned.wav", [SPEECH / 10, SPEECH], 0),
        ("noisy.wav", [SPEECH + 6 * HISS, SPEECH + 4 * HISS], 0),
        ("noisy_call.wav", [SPEECH + 6 * HISS, OTHER_SPEECH], 0),
        ("array.wav", [gain * SPEECH + HISS for gain in (1, 1.2, 2, 1, 0.8, 1)], 0),
        ("headsets.wav", [SPEECH, HISS, OTHER_SPEECH, MUSIC, HISS, HISS], 0),
        ("front.wav", [SPEECH, SPEECH, NONE, NONE, NONE, NONE], 0),
        ("upmixed.wav", [SPEECH / 2, SPEECH / 2, SPEECH, NONE, NONE, NONE], 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_channel_is_kept_unless_the_speech_is_elsewhere(
    tmp_path, name, channels, expected
):
    soundfile.write(path := tmp_path / name, np.column_stack(channels), RATE)
    assert_array_equal(features(path), features(path, expected), strict=True)


def test_a_channel_that_was_named_is_used_even_if_it_is_silent(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.column_stack([NONE, SPEECH]), RATE)
    assert features(tmp_path / "a.wav", 0) is None


@pytest.mark.parametrize("length", [0, 100, 2000])
def test_short_silence_in_stereo_gives_no_features(tmp_path, length):
    soundfile.write(tmp_path / "a.wav", np.zeros((length, 2)), RATE)
    assert features(tmp_path / "a.wav") is None


def test_audio_that_is_too_long_for_the_model_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile(SPEECH, 4), RATE)
    with pytest.raises(UserError, match="longer than the 10 s"):
        features(tmp_path / "a.wav")
