import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyspeech.features.running_mean import RunningMean

PRIOR = np.array([12.0, 14.0, 10.0])


def talk(frames, seed=0):
    """Half a second of speech, then a tenth of background, and so on; background first."""
    features = PRIOR + np.random.default_rng(seed).normal(0, 0.3, (frames, 3))
    features[np.arange(frames) % 60 < 10] -= 6
    return features.astype(np.float32)


def frame_by_frame(features):
    background, total, count = np.inf, np.zeros(3), 0.0
    for frame in features:
        background = min(background + 0.005, frame.mean())
        if frame.mean() > background + 1.5:
            decay = np.exp(-1 / 600)
            total, count = decay * total + frame - PRIOR, decay * count + 1
        level = total.mean()
        yield frame - PRIOR - level / (count + 20) - (total - level) / (count + 200)


@given(st.lists(st.integers(0, 1500), max_size=5))
def test_any_pieces_give_the_result_of_the_recursion(cuts):
    features = talk(1500) + np.float32([1, 3, -2])
    mean = RunningMean(PRIOR)
    found = np.concatenate([mean(piece) for piece in np.split(features, sorted(cuts))])
    assert_allclose(found, list(frame_by_frame(features)), atol=1e-4)


def test_a_gain_is_removed_within_seconds_and_a_tilt_mostly():
    plain = RunningMean(PRIOR)(features := talk(3000))
    assert np.abs(RunningMean(PRIOR)(features - 4) - plain)[300:].max() < 0.4
    tilted = RunningMean(PRIOR)(features + np.float32([2, 0, -2]))
    assert np.abs(tilted - plain)[2000:].max() < 0.6


def test_long_pauses_and_digital_silence_do_not_change_what_follows():
    speech = talk(600) + 2
    pauses = np.tile(speech[:10], (5000, 1)), np.full((3000, 3), -15.9, np.float32)
    expected = RunningMean(PRIOR)(np.vstack([speech, speech]))[-600:]
    found = RunningMean(PRIOR)(np.vstack([speech, *pauses, speech]))[-600:]
    assert_allclose(found, expected, atol=1e-4)
