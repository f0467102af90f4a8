from collections import Counter
from itertools import groupby, pairwise, product
from math import log

import numpy as np
import pytest
import torch

from pyspeech.tasks.hybrid import mmi

STATES = 4
ALIGNMENTS = [[0, 0, 1, 2, 2, 0], [1, 1, 2, 1, 0]]  # State 3 is never seen.


def runs(path):
    return [state for state, _ in groupby(path)]


def boundaries(path):
    return np.flatnonzero(np.diff(path))


def log_weight(path):
    visits = Counter(state for row in ALIGNMENTS for state in runs(row))
    pairs = Counter(pair for row in ALIGNMENTS for pair in pairwise(runs(row)))
    unigram = [(visits[state] + 1) / (visits.total() + STATES) for state in range(STATES)]
    total = log(unigram[path[0]])
    for a, b in pairwise(runs(path)):
        leaving = sum(count for (source, _), count in pairs.items() if source == a)
        total += log(0.99 * pairs[a, b] / max(leaving, 1) + 0.01 * unigram[b])
    return total


def brute_force(scores, labels, tolerance, boost):
    right, everything = [], []
    for path in product(range(STATES), repeat=len(labels)):
        score = scores[range(len(path)), list(path)].sum() + log_weight(path)
        everything.append(score - boost * sum(a == b for a, b in zip(path, labels, strict=True)))
        if runs(path) == runs(labels) and all(
            abs(boundaries(path) - boundaries(labels)) <= tolerance
        ):
            right.append(score)
    return torch.stack(everything).logsumexp(0) - torch.stack(right).logsumexp(0)


@pytest.mark.parametrize(("tolerance", "boost"), [(0, 0.0), (1, 0.3), (3, 0.0)])
def test_loss_and_gradient_agree_with_brute_force(tolerance, boost):
    rows = [[0, 1, 1, 1, 2], [2, 3, 3, 0], [1], [1, 2, 1]]
    labels = torch.tensor([row + [-1] * (5 - len(row)) for row in rows])
    scores = 3 * torch.randn(4, 5, STATES, generator=torch.Generator().manual_seed(0))
    scores.requires_grad_()
    graph = mmi.Denominator.estimate(map(np.array, ALIGNMENTS), STATES)
    found = mmi.loss(scores, labels, graph, tolerance, boost)
    expected = sum(
        brute_force(s.double(), r, tolerance, boost) for s, r in zip(scores, rows, strict=True)
    )
    assert found.item() == pytest.approx(expected.item(), abs=1e-4)
    gradients = [torch.autograd.grad(value, scores)[0] for value in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


def test_a_long_chunk_of_extreme_scores_stays_finite():
    generator = torch.Generator().manual_seed(0)
    scores = (15 * torch.randn(2, 2000, STATES, generator=generator)).requires_grad_()
    labels = torch.randint(STATES, (2, 1000), generator=generator).repeat_interleave(2, 1)
    found = mmi.loss(scores, labels, mmi.Denominator.estimate(map(np.array, ALIGNMENTS), STATES), 2)
    found.backward()
    assert 0 < found < torch.inf
    assert scores.grad.sum(-1).abs().max() < 1e-3


def test_chunks_hold_each_labelled_frame_once():
    labels = torch.tensor([[-1, 1, 2, 3, -1], [4, 5, -1, -1, -1]])
    scores, chunks = mmi.in_chunks(10.0 * labels[..., None], labels, 2)
    assert chunks.tolist() == [[1, 2], [3, -1], [4, 5]]
    assert scores[chunks >= 0].flatten().tolist() == [10, 20, 30, 40, 50]
