import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyspeech.features.loudness import Loudness
from pyspeech.features.recording import Recording


def stretches(*parts, rate=8000):
    """From (seconds, deviation) of noise to the stretches' (start, end) in seconds."""
    random = np.random.default_rng(0)
    sound = [random.normal(0, level, round(seconds * rate)) for seconds, level in parts]
    samples = np.concatenate(sound).astype(np.int16)
    recording = Recording(io.BytesIO(samples.tobytes()), rate, 1, range(len(samples)))
    found = (recording[part] for part in Loudness.of(recording, 0).stretches())
    return [(part.start, part.end) for part in found]


@pytest.mark.parametrize(("speech", "noise"), [(3000, 100), (60, 2), (3000, 0), (3000, 1500)])
@pytest.mark.parametrize("rate", [8000, 22050])
def test_cuts_come_in_pauses_at_any_gain_and_leave_a_margin(speech, noise, rate):
    seconds = [2, 1, 0.2, 1, 0.5, 1, 5, 1, 0.1]
    found = stretches(*zip(seconds, [noise, speech] * 4 + [noise], strict=True), rate=rate)
    assert_allclose(found, [(1.7, 4.45), (4.45, 6.0), (10.4, 11.8)], atol=0.035)


def test_a_quiet_speaker_is_kept_after_a_background_louder_than_their_speech():
    found = stretches((1, 500), (1, 5000), (3, 500), (3, 10), (1, 200), (1, 10))
    assert_allclose([found[0], found[-1]], [(0.7, 2.3), (7.7, 9.3)], atol=0.035)


def test_steady_noise_and_a_click_are_no_speech():
    assert stretches((5, 100), (0.01, 9000), (5, 100)) == []


def test_speech_without_a_pause_is_cut_where_it_is_quietest_and_none_is_lost():
    second = [(0.9, 3000), (0.1, 100)]
    found = stretches(*second * 9, (0.2, 100), *second * 12, (0.2, 100), *second * 10)
    assert_allclose(found, [(0, 9.05), (9.05, 21.25), (21.25, 31.4)], atol=0.1)
    assert [start for start, _ in found[1:]] == [end for _, end in found[:-1]]
