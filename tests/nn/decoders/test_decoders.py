import pytest
import torch
import torch.nn.functional as F
from pydantic import TypeAdapter

from pyspeech.nn.decoders.settings import AnyDecoder, RecurrentDecoderSettings
from pyspeech.search import attention_search

READER = TypeAdapter(AnyDecoder)
KINDS = {
    "location": {"attention_width": 8, "location_reach": 3},
    "additive": {"attention_width": 8, "attention": "additive"},
    "dot": {"attention_width": 8, "attention": "dot"},
    "transformer": {"name": "transformer", "heads": 2, "inner_width": 16},
}
LENGTHS = torch.tensor([9, 5, 2])
TOKENS = torch.tensor([[0, 1, 2, 2, 4], [0, 1, 3, 0, 0], [0, 4, 0, 0, 0]])


@pytest.fixture(params=KINDS)
def build(request):
    def build(**changes):
        values = {"layers": 2, "width": 16} | KINDS[request.param] | changes
        return READER.validate_python(values).build(memory_width=7, vocabulary=5)

    return build


@pytest.fixture
def memory():
    return torch.randn(3, 9, 7)


def test_padding_does_not_reach_the_output(build, memory):
    decoder = build().eval()
    together = decoder(memory, LENGTHS, TOKENS)
    for row, steps in enumerate([5, 3, 2]):
        alone = decoder(
            memory[None, row, : LENGTHS[row]], LENGTHS[None, row], TOKENS[None, row, :steps]
        )
        torch.testing.assert_close(alone[0], together[row, :steps])


def test_steps_equal_the_teacher_forced_pass(build, memory):
    decoder = build().eval()
    expected, state = decoder(memory, LENGTHS, TOKENS), decoder.start(memory, LENGTHS)
    for step in range(5):
        logits, state = decoder.step(TOKENS[:, step], state)
        torch.testing.assert_close(logits, expected[:, step])


def test_hypotheses_share_one_memory_and_can_be_reordered(build, memory):
    decoder = build().eval()
    state = decoder.start(memory[:1], LENGTHS[:1])
    for rows, tokens in [([0], [0]), ([0, 0], [1, 2]), ([1, 0, 1], [3, 4, 1])]:
        logits, state = decoder.step(torch.tensor(tokens), state.select(torch.tensor(rows)))
    histories = torch.tensor([[0, 2, 3], [0, 1, 4], [0, 2, 1]])
    expected = decoder(memory[[0, 0, 0]], LENGTHS[[0, 0, 0]], histories)
    torch.testing.assert_close(logits, expected[:, -1])


def test_a_decoder_overfits_a_few_utterances(build, memory):
    decoder = build()
    optimiser = torch.optim.Adam(decoder.parameters(), 0.02)
    for _ in range(200):
        loss = F.cross_entropy(decoder(memory, LENGTHS, TOKENS).mT, TOKENS.roll(-1, dims=1))
        if loss < 0.02:
            break
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    found = attention_search.greedy_tokens(decoder.eval(), memory, LENGTHS, torch.tensor([9, 9, 9]))
    assert found == [[1, 2, 2, 4], [1, 3], [4]]
    assert all(weight.grad is not None for weight in decoder.parameters())


@pytest.mark.parametrize("option", ["dropout", "embedding_dropout", "sampling"])
def test_a_regulariser_acts_in_training_only(build, memory, option):
    plain, regularised = build(), build(**{option: 0.5})
    regularised.load_state_dict(plain.state_dict())
    expected = plain.train()(memory, LENGTHS, TOKENS)
    assert not torch.allclose(regularised.train()(memory, LENGTHS, TOKENS), expected, atol=1e-4)
    torch.testing.assert_close(regularised.eval()(memory, LENGTHS, TOKENS), expected)


def test_sampling_feeds_the_decoder_its_own_guess(build, memory):
    decoder = build(sampling=1.0)
    sampled = decoder.train()(memory, LENGTHS, TOKENS[:, :2])
    guesses = sampled[:, 0, 1:].argmax(dim=1) + 1
    assert not torch.equal(guesses, TOKENS[:, 1])
    expected = decoder.eval()(memory, LENGTHS, torch.stack([TOKENS[:, 0], guesses], dim=1))
    torch.testing.assert_close(sampled, expected)


def test_sampling_swaps_its_share_of_the_tokens(build):
    logits = torch.tensor([9.0, 0, 0, 5, 0]).expand(10_000, 5)
    fed = build(sampling=0.2).sample(torch.ones(10_000, dtype=int), logits)
    assert (fed.bincount() / 10_000).tolist() == pytest.approx([0, 0.8, 0, 0.2], abs=0.02)


@pytest.mark.parametrize(
    "values", [{}, {"name": "pyspeech.nn.decoders.settings:RecurrentDecoderSettings", "width": 3}]
)
def test_a_decoder_is_recurrent_by_default_or_by_its_class(values):
    assert READER.validate_python(values) == RecurrentDecoderSettings(**values)


@pytest.mark.parametrize("kind", ["location", "transformer"])
def test_the_first_step_knows_where_the_utterance_begins(kind, memory):
    decoder = READER.validate_python(KINDS[kind]).build(memory_width=7, vocabulary=5)
    lengths, tokens = torch.tensor([9, 9, 9]), TOKENS[:, :1]
    straight, flipped = decoder(memory, lengths, tokens), decoder(memory.flip(1), lengths, tokens)
    assert not torch.allclose(straight, flipped, atol=1e-4)
