"""The searches, against enumeration of every CTC path and every sequence of tokens."""

from collections import defaultdict
from itertools import groupby, product

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from pyspeech.api.training import build_decoder
from pyspeech.nn.decoders.base import Decoder, State
from pyspeech.nn.decoders.settings import RecurrentDecoderSettings, TransformerDecoderSettings
from pyspeech.search import attention_search, ctc_search
from pyspeech.search.ctc_prefixes import PrefixScorer


def posteriors(seed, frames=5, vocabulary=3):
    logits = np.random.default_rng(seed).normal(0, 1.5, (frames, vocabulary))
    return log_softmax(logits, axis=1).astype(np.float32)


def ctc_outputs(log_probs):
    """The probability of every output, summed over its paths."""
    frames, vocabulary = log_probs.shape
    outputs = defaultdict(float)
    for path in product(range(vocabulary), repeat=frames):
        tokens = tuple(token for token, _ in groupby(path) if token)
        outputs[tokens] += np.exp(log_probs[range(frames), path].sum(dtype=float))
    return outputs


class Bigram(Decoder):
    """A decoder whose posteriors are the row of a table that the latest token picks."""

    def __init__(self, table):
        super().__init__(len(table), 1, RecurrentDecoderSettings())
        self.table, self.steps = torch.tensor(table).log(), 0

    def start(self, memory, lengths):
        return State((), ())

    def step(self, tokens, state):
        self.steps += 1
        return self.table[tokens], state


def search(*decoders, frames=4, **options):
    options = {"beam": 4, "ctc_weight": 0.0, "max_length": 50} | options
    models = [(decoder, torch.zeros(frames, 1)) for decoder in decoders]
    return attention_search.beam_search(models, None, **options).symbols


def test_greedy_ctc_merges_repeats_and_then_drops_blanks():
    assert ctc_search.greedy(np.eye(3)[[1, 1, 0, 1, 2, 2, 0, 0]]).symbols == [1, 1, 2]


def test_no_frames_give_no_tokens():
    nothing = ctc_search.with_blank_prior(ctc_search.average_posteriors([np.zeros((0, 3))]), 2)
    assert ctc_search.greedy(nothing).symbols == ctc_search.prefix_beam(nothing, 4).symbols == []
    assert search(Bigram([[0.0, 1.0], [1.0, 0.0]]), frames=0) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_wide_prefix_beam_finds_the_likeliest_output(seed):
    outputs = ctc_outputs(posteriors(seed))
    assert tuple(ctc_search.prefix_beam(posteriors(seed), 64).symbols) == max(
        outputs, key=outputs.get
    )


def test_a_prefix_beam_sums_the_paths_that_it_has_room_for():
    log_probs = np.log([[0.6, 0.4], [0.6, 0.4]])
    assert ctc_search.prefix_beam(log_probs, 1).symbols == []
    assert ctc_search.prefix_beam(log_probs, 2).symbols == [1]


def test_a_blank_prior_divides_the_blank():
    log_probs = np.log([[0.6, 0.3, 0.1]])
    divided = ctc_search.with_blank_prior(log_probs, 6)
    np.testing.assert_allclose(np.exp(divided), [[0.2, 0.6, 0.2]])
    assert (ctc_search.greedy(log_probs).symbols, ctc_search.greedy(divided).symbols) == ([], [1])


def test_an_ensemble_averages_probabilities():
    mean = ctc_search.average_posteriors([np.log([[0.9, 0.1]]), np.log([[0.5, 0.5]])])
    np.testing.assert_allclose(np.exp(mean), [[0.7, 0.3]])


@pytest.mark.parametrize("seed", range(3))
def test_prefix_scores_sum_the_outputs_that_begin_so(seed):
    outputs, scorer, prefixes = ctc_outputs(posteriors(seed)), PrefixScorer(posteriors(seed)), [()]
    for length in range(1, 7):
        begun = defaultdict(float)
        for output, probability in outputs.items():
            begun[(*output, 0)[:length]] += probability
        expected = np.array([[begun[*prefix, token] for token in range(3)] for prefix in prefixes])
        np.testing.assert_allclose(np.exp(scorer.scores()), expected, rtol=1e-5)
        rows, tokens = np.nonzero(expected * [0, 1, 1])
        prefixes = [(*prefixes[row], token) for row, token in zip(rows, tokens, strict=True)]
        scorer.extend(rows, tokens)
    assert not prefixes


def test_prefix_scores_stay_exact_over_a_long_utterance():
    log_probs = log_softmax(10 * posteriors(0, frames=2000, vocabulary=6), axis=1)
    log_probs[::7, 3] = -np.inf
    tokens, scorer = ctc_search.greedy(log_probs).symbols[::2], PrefixScorer(log_probs)
    for token in tokens:
        scorer.extend(np.array([0]), np.array([token]))
    loss = torch.nn.functional.ctc_loss(
        torch.tensor(log_probs).double(), torch.tensor(tokens), [2000], [len(tokens)], 0, "sum"
    )
    assert scorer.scores()[0, 0] == pytest.approx(-loss.item())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ensemble", [1, 2])
@torch.no_grad()
def test_a_wide_joint_beam_finds_the_best_sequence(seed, ensemble):
    torch.manual_seed(seed)
    kinds = [RecurrentDecoderSettings(width=8), TransformerDecoderSettings(width=8, layers=1)]
    models = [(kind.build(4, 3).eval(), 3 * torch.randn(5, 4)) for kind in kinds[:ensemble]]
    ctc, attention = ctc_outputs(posteriors(seed)), {}
    for tokens in (tokens for length in range(5) for tokens in product([1, 2], repeat=length)):
        fed = torch.tensor([[0, *tokens]])
        logits = [decoder(memory[None], torch.tensor([5]), fed) for decoder, memory in models]
        mean = torch.cat(logits).softmax(dim=-1).mean(dim=0)
        attention[tokens] = mean[range(len(mean)), [*tokens, 0]].prod().item()
    for weight, bonus in product([0.0, 0.4, 1.0], [-0.5, 0.0, 1.0]):
        scores = {
            tokens: probability ** (1 - weight)
            * ctc[tokens] ** weight
            * np.exp(bonus * len(tokens))
            for tokens, probability in attention.items()
        }
        found = attention_search.beam_search(
            models, posteriors(seed), beam=48, ctc_weight=weight, max_length=4, token_bonus=bonus
        ).symbols
        assert tuple(found) == max(scores, key=scores.get)


def test_a_wider_beam_recovers_from_a_tempting_first_token():
    decoder = Bigram([[0.0, 0.6, 0.4], [0.4, 0.3, 0.3], [1.0, 0.0, 0.0]])
    assert (search(decoder, beam=1), search(decoder, beam=2)) == ([1], [2])


def test_an_ensemble_of_decoders_finds_what_neither_does():
    ends = [[1.0, 0.0, 0.0, 0.0]] * 3
    first, second = Bigram([[0, 0.6, 0.4, 0], *ends]), Bigram([[0, 0, 0.4, 0.6], *ends])
    assert (search(first), search(second), search(first, second)) == ([1], [3], [2])


def test_the_length_limit_ends_a_decoder_that_loops():
    decoder, limits = Bigram([[0.0, 1.0], [0.01, 0.99]]), torch.tensor([3, 0, 1])
    found = attention_search.greedy_tokens(
        decoder, torch.zeros(3, 4, 1), torch.tensor([4, 4, 4]), limits
    )
    assert found == [[1, 1, 1], [], [1]]
    assert search(decoder, beam=1, max_length=3) == [1, 1, 1]


def test_searches_stop_long_before_the_limit():
    table = [[0.01, 0.98, 0.01], [0.98, 0.01, 0.01], [0.5, 0.25, 0.25]]
    greedy, plain, rewarded = Bigram(table), Bigram(table), Bigram(table)
    one = torch.tensor([1])
    assert attention_search.greedy_tokens(greedy, torch.zeros(1, 1, 1), one, 50 * one) == [[1]]
    assert search(plain) == search(rewarded, token_bonus=0.5) == [1]
    assert greedy.steps == plain.steps == 2
    assert rewarded.steps < 10


def test_greedy_ctc_gives_its_paths_score_and_each_tokens_run_and_peak():
    found = ctc_search.greedy(
        np.log([[0.1, 0.6, 0.3], [0.1, 0.8, 0.1], [0.5, 0.2, 0.3], [0.2, 0.1, 0.7]])
    )
    assert (found.symbols, found.times) == ([1, 2], [(0, 2), (3, 4)])
    assert found.confidences == pytest.approx([0.8, 0.7])
    assert np.exp(found.acoustic_score) == pytest.approx(0.6 * 0.8 * 0.5 * 0.7)


def test_a_prefix_beams_score_sums_the_paths_of_its_tokens():
    found = ctc_search.prefix_beam(np.log([[0.6, 0.4]] * 2), 2)
    assert np.exp(found.acoustic_score) == pytest.approx(1 - 0.6**2)


def test_attention_searches_score_their_tokens_as_teacher_forcing_does():
    torch.manual_seed(0)
    decoder, memory = build_decoder("recurrent", 4, 5, width=8).eval(), torch.randn(1, 6, 4)
    lengths = torch.tensor([6])

    def forced(tokens):
        logits = decoder(memory, lengths, torch.tensor([[0, *tokens]]))[0]
        return logits.log_softmax(1)[range(len(tokens) + 1), [*tokens, 0]].tolist()

    options = {"beam": 3, "ctc_weight": 0, "max_length": 4, "token_bonus": 3}
    found = attention_search.beam_search([(decoder, memory[0])], None, **options)
    assert found.symbols and found.acoustic_score == pytest.approx(sum(forced(found.symbols)))
    [found] = attention_search.greedy(decoder, memory, lengths, torch.tensor([3]))
    assert found.acoustic_score == pytest.approx(sum(forced(found.symbols)[:3]))
