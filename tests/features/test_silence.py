import numpy as np
import pytest

from pyspeech.features.native import compute
from pyspeech.features.settings import FeatureSettings
from pyspeech.features.silence import has_signal


@pytest.mark.parametrize("kind", ["fbank", "mfcc"])
def test_padding_with_zeros_adds_no_frame_of_signal(kind):
    settings = FeatureSettings(kind=kind)
    noise = np.random.default_rng(0).integers(-2, 3, 8000).astype(np.float32)
    plain, padded = (compute(np.pad(noise, zeros), settings) for zeros in (0, 1600))
    assert has_signal(plain, settings).all()
    kept = padded[has_signal(padded, settings)]
    np.testing.assert_allclose(kept, plain[1 : 1 + len(kept)], atol=1e-3)
    assert len(kept) >= len(plain) - 2
