import subprocess

import numpy as np
import pytest

from pyspeech.features.native import compute
from pyspeech.features.settings import FeatureSettings
from pyspeech.features.vad import VadSettings, is_speech, log_energy
from pyspeech.kaldi.archive import ArchiveWriter, read_archive


@pytest.mark.parametrize("changes", [{}, {"frames_context": 5, "proportion_threshold": 0.6}])
def test_decisions_are_those_of_compute_vad(tmp_path, kaldi_bin, changes):
    settings = VadSettings(**changes)
    features = np.random.default_rng(0).normal(10, 4, (300, 2)).astype(np.float32)
    with ArchiveWriter(tmp_path / "in") as writer:
        writer.write("u", features)
    options = [f"--vad-{name.replace('_', '-')}={value}" for name, value in settings]
    command = [kaldi_bin / "compute-vad", *options, "ark:in", "ark:out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    [(_, expected)] = read_archive(f"ark:{tmp_path}/out")
    assert 0 < expected.mean() < 1
    assert is_speech(features[:, 0], settings).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "kind",
    [{}, {"use_log_fbank": False}, {"use_energy": True, "htk_compat": True}, {"kind": "mfcc"}],
)
def test_a_burst_in_silence_is_found_in_any_kind_of_features(kind):
    samples = np.zeros(16000)
    samples[4000:8000] = np.random.default_rng(0).normal(0, 1000, 4000)
    settings = FeatureSettings(**kind)
    speech = is_speech(log_energy(compute(samples, settings), settings), VadSettings())
    # Frames 23 to 49 overlap the burst, and two more are kept on either side.
    assert np.flatnonzero(speech).tolist() == list(range(21, 52))
