"""Settings of a hybrid and a CTC model of `tones`, and the times of an utterance's words."""

import numpy as np
from numpy.testing import assert_allclose

# This window leaks, so that a tone is loud in every bin, as the flat start expects of speech.
SHARED = """
features: {num_mel_bins: 12, sample_rate: 8000, window_type: rectangular}
schedule: {metric: loss, max_iterations: 3, keep_rate_iterations: 2, batch_growth: 0}
"""
HYBRID = """
targets:
  subsampling: 2
  states_per_phone: 1
  flat_start: {rounds: 1, tied_rounds: 1, steps: 30, width: 16}
chunks: {length: 16}
model: {name: tdnn, width: 16, subsampling: 2, contexts: [[-1, 0, 1]]}
train: {optimizer: adam, learning_rate: 2e-2, batch_size: 8}
decode: {ngram_order: 1, acoustic_scales: [0.5], word_penalties: [2]}
"""
CTC = """
task: asr
input: {stack: 2, skip: 2}
tokens: {kind: phones}
model: {name: tdnn, width: 24, subsampling: 2, contexts: [[-1, 0, 1], [-1, 0, 1]]}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 250, passes: 5, clip_norm: 5}
decode: {search: graph, ngram_order: 1, acoustic_scales: [1]}
"""
TIMES = np.array([(0.15, 0.35), (0.5, 0.7), (0.85, 1.05)])
SECONDS = 1.2
PHONES = {"grave": "G", "médium": "M", "aigu": "A"}


def check_ctm(output, key, words, times):
    rows = [line.split() for line in output.splitlines()]
    assert [(row[0], row[4]) for row in rows] == [(key, word) for word in words]
    assert_allclose(np.array([row[2:4] for row in rows], float).cumsum(axis=1), times, atol=0.05)
