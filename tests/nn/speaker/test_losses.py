"""Each loss against an example small enough to work out with a calculator."""

from math import cos, exp, log, pi, radians, sin, sqrt

import pytest
import torch
from pydantic import TypeAdapter

from pyspeech.nn.speaker.settings import AnyLoss


def build(name, **settings):
    return TypeAdapter(AnyLoss).validate_python({"name": name, **settings}).build(2, 2)


def at(*degrees):
    """Vectors at these angles. Their length must not matter."""
    return 3 * torch.tensor([[cos(radians(angle)), sin(radians(angle))] for angle in degrees])


def head_loss(name, degrees, iteration=1, **settings):
    """The true speaker lies at 0° and the other at 90°."""
    head = build(name, **settings)
    head.directions.data = at(0, 90)
    return head(at(degrees), torch.tensor([0]), iteration).item()


def cross_entropy(own, other):
    return log(1 + exp(other - own))


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_softmax(smoothing):
    head = build("softmax", label_smoothing=smoothing)
    head.classes.weight.data, head.classes.bias.data = torch.eye(2), torch.tensor([0.0, 1.0])
    loss = head(torch.tensor([[3.0, 0.0], [3.0, 0.0]]), torch.tensor([0, 0]), 1)
    expected = (1 - smoothing / 2) * cross_entropy(3, 1) + smoothing / 2 * cross_entropy(1, 3)
    assert loss.item() == pytest.approx(2 * expected)


@pytest.mark.parametrize(
    ("name", "degrees", "own"),
    [
        ("cosface", 60, 0.5 - 0.2),
        ("arcface", 60, cos(pi / 3 + 0.2)),
        ("arcface", 175, cos(radians(175)) - 0.2 * sin(0.2)),
        ("sphereface", 30, -0.5),  # k = 0: cos 120°
        ("sphereface", 60, 0.5 - 2),  # k = 1: −cos 240° − 2
        ("sphereface", 120, -0.5 - 4),  # k = 2: cos 480° − 4
        ("sphereface", 150, 0.5 - 6),  # k = 3: −cos 600° − 6
    ],
)
def test_margin_heads(name, degrees, own):
    loss = head_loss(name, degrees, blend=1, warmup_iterations=0)
    assert loss == pytest.approx(cross_entropy(32 * own, 32 * sin(radians(degrees))), rel=1e-5)


@pytest.mark.parametrize(("iteration", "blend"), [(1, 0), (3, 1 / 15), (6, 1 / 6), (9, 1 / 6)])
def test_sphereface_blends_in_over_five_iterations(iteration, blend):
    own = (1 - blend) * 0.5 + blend * -1.5
    expected = cross_entropy(32 * own, 32 * sqrt(3) / 2)
    assert head_loss("sphereface", 60, iteration) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["cosface", "arcface", "sphereface"])
def test_an_embedding_on_its_speakers_axis_has_a_finite_gradient(name):
    head, embeddings = build(name), at(0, 180).requires_grad_()
    head.directions.data = at(0, 90)
    head(embeddings, torch.tensor([0, 0]), 9).backward()
    assert embeddings.grad.isfinite().all()


def test_triplet_takes_the_farthest_positive_and_nearest_negative():
    # Unit vectors 60°, 90°, 120° and 180° apart are 1, √2, √3 and 2 from each other.
    group = torch.stack([at(0, 0, 60), at(120, 180, 210)])
    anchors = [0, 0, 1 - 1 + 0.5, sqrt(2) - 1 + 0.5, 0, 0]
    assert build("triplet")(group[None]).item() == pytest.approx(sum(anchors))


def test_equal_embeddings_give_the_triplet_loss_a_finite_gradient():
    embeddings = torch.ones(1, 2, 2, 2, requires_grad=True)
    build("triplet")(embeddings).backward()
    assert embeddings.grad.isfinite().all()


@pytest.mark.parametrize("form", ["softmax", "contrast"])
def test_ge2e(form):
    # Centroids lie at 30°, 90° and 210°. Without an embedding, its own is its partner.
    group = torch.stack([at(0, 60), at(70, 110), at(200, 220)])
    angles = [
        (60, 90, 210),
        (60, 30, 150),
        (40, 40, 140),
        (40, 80, 100),
        (20, 170, 110),
        (20, 190, 130),
    ]
    rows = [[10 * cos(radians(angle)) - 5 for angle in row] for row in angles]
    if form == "softmax":
        expected = sum(log(sum(map(exp, row))) - row[0] for row in rows)
    else:
        expected = sum(1 - 1 / (1 + exp(-own)) + 1 / (1 + exp(-max(rest))) for own, *rest in rows)
    loss = build("ge2e", form=form)
    assert loss(group[None]).item() == pytest.approx(expected, rel=1e-5)
    loss.weight.data *= -1
    assert loss(group[None]).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["triplet", "ge2e"])
def test_groups_do_not_see_each_other(name):
    loss, groups = build(name), torch.randn(2, 3, 4, 5)
    torch.testing.assert_close(loss(groups), loss(groups[:1]) + loss(groups[1:]))
