import pytest
import torch

from pyspeech.nn.synthesis.settings import TacotronSettings, TransformerTtsSettings

BINS, STEP = 5, 3
SHARED = {"frames_per_step": STEP, "channels": 8, "prenet_width": 32, "width": 8}
TOKENS, COUNTS = torch.tensor([[2, 3, 4, 5, 0], [6, 0, 3, 3, 3]]), torch.tensor([5, 2])


@pytest.fixture(params=[TacotronSettings, TransformerTtsSettings])
def settings(request):
    return request.param(**SHARED)


@pytest.fixture
def model(settings):
    model = settings.build(7, BINS).eval().requires_grad_(False)
    model.mean.normal_()
    model.deviation.uniform_(1, 2)
    model.correction.weight.normal_(std=0.1)  # It starts at zero, which would hide the post-net.
    return model


def test_padding_reaches_no_result(model):
    frames = torch.randn(2, 14, BINS)
    both = model(TOKENS, COUNTS, frames, torch.tensor([14, 7]))
    alone = model(TOKENS[1:, :2], COUNTS[1:], frames[1:, :7], torch.tensor([7]))
    torch.testing.assert_close(both.frames[1:, :7], alone.frames)
    torch.testing.assert_close(both.stops[1:, :3], alone.stops)
    torch.testing.assert_close(both.attention[1:, :3, :2], alone.attention)
    torch.testing.assert_close(alone.attention.sum(-1), torch.ones(1, 3))


def test_a_step_hears_only_the_last_frame_of_each_earlier_step(model):
    def first_to_change(frame):
        frames = torch.zeros(2, 1, 12, BINS)
        frames[1, 0, frame] = 5
        made = [model(TOKENS[:1], COUNTS[:1], each, torch.tensor([12])).coarse for each in frames]
        changed = (made[0] != made[1]).any(-1)[0].tolist()
        return changed.index(True) if any(changed) else None

    assert [first_to_change(frame) for frame in (2, 3, 4, 5, 11)] == [3, None, None, 6, None]


def test_running_freely_equals_teacher_forcing_on_its_own_frames(model):
    free, stopped = model.generate(TOKENS, COUNTS, torch.tensor([14, 14]), threshold=1)
    forced = model(TOKENS, COUNTS, free.coarse, free.lengths)
    assert not stopped.any()
    torch.testing.assert_close(vars(free), vars(forced))


def test_each_example_ends_at_its_own_stop_token_or_limit(model):
    logits = iter(torch.tensor([[-9.0, -9, -9], [9, -9, -9], [-9, -9, 9], [9, 9, -9]]))
    model.to_stop.register_forward_hook(lambda _, inputs, output: next(logits, output))
    tokens, counts = TOKENS[:1].expand(3, -1), COUNTS[:1].expand(3)
    made, stopped = model.generate(tokens, counts, torch.tensor([99, 99, 7]), threshold=0.5)
    assert made.lengths.tolist() == [6, 12, 7]
    assert stopped.tolist() == [True, True, False]


def test_the_prenet_drops_the_same_units_in_any_copy_of_a_model(model, settings):
    copy = settings.build(7, BINS).eval()
    copy.load_state_dict(model.state_dict())
    heard = [each.prenet(torch.ones(1, 20, BINS), first=0) for each in (model, copy)]
    assert torch.equal(*heard)
    assert len(heard[0][0].unique(dim=0)) > 10


def test_the_attention_shown_is_the_one_that_the_first_head_uses():
    attention = TransformerTtsSettings(**SHARED, heads=2).build(7, BINS).decoder[0].to_text
    attention.output = torch.nn.Identity()
    hidden, text = torch.randn(1, 3, 8), torch.randn(1, 5, 16)
    mask = torch.tensor([[[[True, True, True, False, False]]]])
    mixed = attention.first_head(hidden, text, mask) @ text[..., 8:12]
    torch.testing.assert_close(mixed, attention(hidden, text, mask)[..., :4])


def test_every_weight_gets_a_gradient_in_reduced_precision(model):
    model.train().requires_grad_(True)
    with torch.autocast("cpu", torch.bfloat16):
        made = model(TOKENS, COUNTS, torch.randn(2, 9, BINS), torch.tensor([9, 7]))
    (made.frames.square().sum() + made.stops.sum()).backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []
