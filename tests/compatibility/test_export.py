"""A release's models, once exported, give what they gave, and need no torch to do so."""

import json
import shutil
from pathlib import Path

import pytest

import model_outputs
import without_torch
from pyspeech import cli

NAMES = ("hybrid", "graph", "events", "speaker")
OUTPUTS = """
import json, sys
from pathlib import Path
import model_outputs
root, *names = sys.argv[1:]
print(json.dumps({n: model_outputs.outputs(n, Path(root, n), Path(root, "speech")) for n in names}))
"""


def test_exported_models_give_the_same_output_without_torch(release, frozen):
    for name in NAMES:
        assert cli.main(["export", str(frozen / "custom/exp" / name), str(frozen / name)]) == 0
    shutil.rmtree(frozen / "custom")
    found = json.loads(without_torch.run(OUTPUTS, frozen, *NAMES, cwd=Path(__file__).parent))
    for name in NAMES:
        model_outputs.assert_as_recorded(found[name], release, name)


def test_a_releases_own_exports_give_what_its_models_gave(release, frozen):
    names = model_outputs.EXPORTED
    if not (frozen / "exports").exists():
        pytest.skip("this release could not export")
    for name in names:
        (frozen / "exports" / name).rename(frozen / name)
    shutil.rmtree(frozen / "custom")
    found = json.loads(without_torch.run(OUTPUTS, frozen, *names, cwd=Path(__file__).parent))
    for name in names:
        model_outputs.assert_as_recorded(found[name], release, name)


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("joint", (), "its search uses the attention decoder"),
        ("tts", (), "its task is tts"),
        ("hybrid", ("--format", "sherpa-onnx"), "no interface for the task hybrid"),
        ("graph", ("--format", "sherpa-onnx"), "features.snip_edges=false, features.mel_floor=128"),
        ("speaker", ("--format", "sherpa-onnx"), "features.num_mel_bins=80"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(frozen, name, options, reason, capsys):
    model, before = frozen / "custom/exp" / name, sorted(frozen.iterdir())
    assert cli.main(["export", str(model), str(frozen / "out"), *options]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: cannot export {model}: ") and reason in line
    assert sorted(frozen.iterdir()) == before
