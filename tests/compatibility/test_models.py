"""A release's models open, and give what they gave."""

import json
import shutil

import pytest

import model_outputs
import network_shapes

# Another CPU rounds sums differently, and may then move a boundary by one frame of 40 ms.
TOLERANCES = {
    "seconds": 0.041,
    "confidences": 1e-3,
    "embedding": 1e-3,
    "scores": 0.02,
    "decibels": 0.3,
}


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", model_outputs.MODELS)
def test_a_model_gives_the_same_output_without_its_recipe(release, frozen, name):
    model = (frozen / "custom/exp" / name / "final").rename(frozen / "model")
    shutil.rmtree(frozen / "custom")
    found = model_outputs.outputs(name, model, frozen / "speech")
    for key, expected in read(release / "outputs.json")[name].items():
        tolerance = TOLERANCES.get(key.removeprefix("aligned "))
        if expected:  # What a release left out, such as confidences, may be given now.
            wanted = pytest.approx(expected, abs=tolerance) if tolerance else expected
            assert found[key] == wanted, key


def test_every_network_keeps_the_names_shapes_and_order_of_its_weights(release):
    for recorded in read(release / "networks.json"):
        settings = recorded.pop("settings")
        assert network_shapes.shapes(settings) == recorded, (
            f"the weights of {settings} have changed, so the models and checkpoints of release "
            f"{release.name} no longer fit"
        )
