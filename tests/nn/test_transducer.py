"""The transducer's loss and search, against every alignment written out."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest
import torch

from pyspeech.experiment.registry import make_config
from pyspeech.nn.transducer import transducer_loss
from pyspeech.search.transducer_search import TransducerSearch, transducer_search
from pyspeech.tasks.asr.model import AsrModel


def random_model(seed, tokens, context=2):
    torch.manual_seed(seed)
    values = {
        "task": "asr",
        "model": {"name": "tdnn", "width": 5},
        "transducer": {"context": context, "width": 6},
        "loss": {"ctc_weight": 0.5},
    }
    model = AsrModel(make_config(values, "test"), 3, tokens).double().eval()
    for weight in model.transducer.parameters():
        torch.nn.init.normal_(weight, std=0.7)
    return model


def path_score(transducer, memory, path):
    """The log probability of a blank or a token at each frame."""
    history, total = [0] * len(transducer.embeddings), 0.0
    for frame, token in zip(transducer.project(memory), path, strict=True):
        prediction = transducer.predict(torch.tensor(history[-len(transducer.embeddings) :]))
        total = total + transducer.join(frame, prediction).log_softmax(-1)[token]
        history += [token] if token else []
    return total


def brute_force_loss(transducer, memory, tokens):
    scores = []
    for frames in combinations(range(len(memory)), len(tokens)):
        given = dict(zip(frames, tokens, strict=True))
        scores.append(path_score(transducer, memory, [given.get(n, 0) for n in range(len(memory))]))
    return -torch.stack(scores).logsumexp(0)


@pytest.mark.parametrize("context", [1, 2, 3])
@pytest.mark.parametrize(
    "utterances",
    [[(6, [1, 1, 3]), (4, [2, 3, 1, 2]), (5, []), (1, [2])], [(3, []), (2, [])]],
    ids=["padded", "no tokens"],
)
def test_the_loss_and_its_gradient_agree_with_brute_force(context, utterances):
    transducer = random_model(context, 4, context).transducer
    frames = torch.tensor([length for length, _ in utterances])
    counts = torch.tensor([len(tokens) for _, tokens in utterances])
    padded = [tokens + [1] * (counts.max() - len(tokens)) for _, tokens in utterances]
    tokens = torch.tensor(padded, dtype=torch.int64)
    memory = torch.randn(len(frames), frames.max(), 5, dtype=torch.float64, requires_grad=True)

    found = transducer_loss(transducer(memory, tokens), tokens, frames, counts)
    rows = zip(memory, utterances, strict=True)
    expected = torch.stack([brute_force_loss(transducer, row[:n], ids) for row, (n, ids) in rows])
    torch.testing.assert_close(found, expected)
    inputs = [memory, *transducer.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(found.sum(), inputs), torch.autograd.grad(expected.sum(), inputs)
    )


@torch.no_grad()
@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_finds_the_likeliest_tokens_and_their_probability(seed):
    model = random_model(seed, 3)
    memory, totals = torch.randn(4, 5, dtype=torch.float64), defaultdict(float)
    for path in product(range(3), repeat=len(memory)):
        totals[tuple(filter(None, path))] += float(path_score(model.transducer, memory, path).exp())
    best = max(totals, key=totals.get)
    found = transducer_search(model.joiner(), model.transducer.project(memory).numpy(), beam=100)
    assert tuple(found.symbols) == best
    assert found.acoustic_score == pytest.approx(np.log(totals[best]))


@torch.no_grad()
def test_greedy_search_takes_each_frames_likeliest_token():
    model = random_model(1, 3)
    memory, path = torch.randn(12, 5, dtype=torch.float64), []
    for end in range(1, len(memory) + 1):
        scores = [path_score(model.transducer, memory[:end], [*path, token]) for token in range(3)]
        path.append(int(np.argmax(scores)))
    frames = model.transducer.project(memory).numpy()
    found = transducer_search(model.joiner(), frames, beam=1)
    assert 0 < len(found.symbols) < len(path)
    assert found.symbols == [token for token in path if token]
    assert found.times == [(n, n + 1) for n, token in enumerate(path) if token]
    assert len(transducer_search(model.joiner(), frames, 1, blank_prior=1e9).symbols) == len(path)


def test_the_search_does_not_depend_on_how_the_frames_arrive():
    joiner, frames = random_model(0, 5).joiner(), np.random.default_rng(0).normal(size=(30, 6))
    search = TransducerSearch(joiner, beam=4)
    for piece in np.split(frames, [0, 1, 8, 8, 23]):
        search.advance(piece)
    assert search.best() == transducer_search(joiner, frames, beam=4)
