"""A release's models open, and give what they gave."""

import json
import shutil
from pathlib import Path

import pytest

import model_outputs
import network_shapes


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
MODELS = [
    pytest.param(release, name, id=f"{release.name}-{name}")
    for release in RELEASES
    for name in model_outputs.recorded(release)
]


@pytest.mark.parametrize(("release", "name"), MODELS, indirect=["release"])
def test_a_model_gives_the_same_output_without_its_recipe(release, frozen, name):
    model = (frozen / "custom/exp" / name / "final").rename(frozen / "model")
    shutil.rmtree(frozen / "custom")
    found = model_outputs.outputs(name, model, frozen / "speech")
    model_outputs.assert_as_recorded(found, release, name)


def test_every_network_keeps_the_names_shapes_and_order_of_its_weights(release):
    for recorded in read(release / "networks.json"):
        settings = recorded.pop("settings")
        assert network_shapes.shapes(settings) == recorded, (
            f"the weights of {settings} have changed, so the models and checkpoints of release "
            f"{release.name} no longer fit"
        )
