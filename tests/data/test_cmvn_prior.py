import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyspeech.data.cmvn_prior import PRIOR_FRAMES, CmvnPrior
from pyspeech.features import cmvn
from pyspeech.features.extract import compute
from pyspeech.features.settings import FeatureSettings

KINDS = [{}, {"use_energy": True}, {"kind": "mfcc"}, {"kind": "mfcc", "htk_compat": True}]
SAMPLES = np.random.default_rng(0).normal(size=8000) * np.repeat([30, 3000], 4000)


def speaker_like(features):
    return CmvnPrior(features.mean(axis=0) + 1, features.var(axis=0))


def test_a_recording_as_long_as_the_prior_is_drawn_halfway():
    features = np.tile([[3.0], [5.0]], (int(PRIOR_FRAMES) // 2, 1))
    typical = CmvnPrior(np.array([0.0]), np.array([7.0]))
    # Without logarithms, no feature is taken for the gain.
    adapted = typical.adapted(cmvn.statistics(features), FeatureSettings(use_log_fbank=False))
    assert adapted.tolist() == [[2, 1], [4 + 2**2, 0]]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_the_gain_makes_no_difference(kind):
    settings = FeatureSettings(**kind)
    typical, results = speaker_like(compute(SAMPLES, settings)), []
    for gain in (1, 0.05):
        features = compute(gain * SAMPLES, settings)
        own = cmvn.statistics(features)
        statistics = typical.adapted(own, settings)
        results.append(cmvn.normalise(features, statistics, variance=True))
    assert_allclose(*results, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_digital_silence_is_left_out_unless_training_had_it(kind):
    settings = FeatureSettings(**kind)
    plain, padded = (compute(np.pad(SAMPLES, (n, 0)), settings) for n in (0, 8000))
    kept = speaker_like(plain).audible(padded, settings).tolist()
    # The windows of frames 48 and 49 straddle the end of the zeros.
    assert kept in [list(range(first, 98)) for first in (48, 49, 50)]
    assert len(speaker_like(padded).audible(padded, settings)) == 98
