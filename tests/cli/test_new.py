import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from pyspeech import cli
from recipes import TINY_DEMO, Recipe

ROOT = Path(__file__).parents[2]


def test_an_installed_wheel_gives_a_recipe_that_runs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    unwanted = shutil.ignore_patterns(
        ".*", "tests", "exp", "downloads", "*.egg-info", "train", "wav"
    )
    shutil.copytree(ROOT, source, ignore=unwanted)
    (source / "egs/demo/data").mkdir(exist_ok=True)
    (source / "egs/demo/data/output").touch()
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        assert not [name for name in wheel.namelist() if "/demo/data/" in name]
    assert [path.name for path in site.iterdir() if "dist-info" not in path.name] == ["pyspeech"]

    (site / "pyspeech/bundled/egs/demo/conf/hybrid.yaml").write_text(TINY_DEMO)
    environment = {**os.environ, "PYTHONPATH": str(site)}
    new = [sys.executable, "-m", "pyspeech", "new", "demo", "mine"]
    subprocess.run(new, cwd=tmp_path, env=environment, check=True)
    output = Recipe(tmp_path / "mine").run(
        "--stop-stage", 0, PYTHONPATH=str(site), PYSPEECH_PYTHON=""
    )
    assert "data/train: 50 utterances" in output


def test_a_wrong_name_or_a_folder_in_use_is_refused(tmp_path, capsys):
    (tmp_path / "mine").touch()
    assert cli.main(["new", "an5", str(tmp_path / "new")]) == 1
    assert cli.main(["new", "an4", str(tmp_path)]) == 1
    errors = capsys.readouterr().err
    assert "did you mean an4?" in errors and "is in use" in errors
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
