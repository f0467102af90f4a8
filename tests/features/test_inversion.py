import numpy as np
import pytest

from pyspeech.features import inversion
from pyspeech.features.extract import compute
from pyspeech.features.settings import FeatureSettings

NARROW = FeatureSettings(sample_rate=8000, frame_length=32)


def vowel(rate, seconds=0.5):
    """A swelling buzz at 150 Hz, in a little noise."""
    time = np.arange(int(rate * seconds)) / rate
    buzz = sum(np.sin(2 * np.pi * 150 * k * time + k**2) / k for k in range(1, 20))
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    return 3000 * (buzz + noise) * (1.1 + np.sin(20 * time))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"snip_edges": False},
        {"use_power": False, "window_type": "hamming", "preemphasis_coefficient": 0},
        {"sample_rate": 22050, "num_mel_bins": 80, "frame_length": 46.44, "high_freq": 8000},
    ],
)
def test_the_sound_has_the_features_that_it_was_made_from(changes):
    settings = NARROW.model_copy(update=changes)
    features = compute(vowel(settings.rate), settings)
    again = compute(inversion.invert(features, settings, 60), settings)
    assert again.shape == features.shape
    assert np.abs(again - features).mean() < 0.25


def test_a_tone_keeps_its_pitch_and_loudness():
    tone = 8000 * np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000)
    samples = inversion.invert(compute(tone, NARROW), NARROW, 60).astype(float)
    assert np.abs(np.fft.rfft(samples, 8000)).argmax() == pytest.approx(1000, abs=30)
    assert samples.std() == pytest.approx(8000 / 2**0.5, rel=0.15)


def test_iterations_bring_the_spectrum_closer():
    window = np.hanning(256)

    def magnitudes(samples):
        frames = np.lib.stride_tricks.sliding_window_view(samples, 256)[::64]
        return np.abs(np.fft.rfft(frames * window))

    wanted = magnitudes(vowel(8000))
    found = (magnitudes(inversion.griffin_lim(wanted, window, 64, n)) for n in (1, 10, 100))
    errors = [np.linalg.norm(each - wanted) / np.linalg.norm(wanted) for each in found]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("level", "peaks"), [(-1e4, 0), (1e4, 1)])
def test_absurd_levels_give_silence_or_unclipped_sound(level, peaks):
    samples = inversion.invert(np.full((1, 40), level, np.float32), NARROW, 5)
    assert len(samples) == 256
    assert np.count_nonzero(np.abs(samples.astype(int)) >= 32767) == peaks
    assert samples.any() == bool(peaks)
