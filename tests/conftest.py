"""Shared fixtures. Those of real corpora and real Kaldi skip, saying why, where they are absent."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pyspeech.storage import locks
from recipes import Recipe

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def _test_data(name):
    root = os.environ.get("PYSPEECH_TEST_DATA")
    if not root or not Path(root, name).is_dir():
        pytest.skip(f"set PYSPEECH_TEST_DATA to a folder that holds {name}")
    return Path(root, name).resolve()


@pytest.fixture(scope="session")
def an4():
    return _test_data("corpora/an4")


@pytest.fixture(scope="session")
def read_speech():
    return _test_data("corpora/read_speech")


@pytest.fixture(scope="session")
def kaldi_an4():
    return _test_data("kaldi-an4")


@pytest.fixture(scope="session")
def kaldi_bin():
    """The folder of Kaldi's programs."""
    root = os.environ.get("KALDI_ROOT")
    program = shutil.which("compute-wer", path=f"{root}/bin" if root else None)
    if not program:
        pytest.skip("Kaldi's programs are neither on PATH nor in $KALDI_ROOT/bin")
    return Path(program).parent


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    import toy

    folder = tmp_path_factory.mktemp("toy")
    toy.write_corpus(folder)
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A tiny copy of egs/demo, run through every stage once for all test processes.

    Tests leave its data and exp/hybrid as they are, and train in experiments of their own.
    """
    root = tmp_path_factory.getbasetemp()
    root = root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root
    recipe = Recipe(root / "ma démo JOB")
    with locks.waiting_for(root / "demo-lock"):
        if not recipe.folder.exists():
            (root / "demo.log").write_text(Recipe.tiny_demo(recipe.folder).run("--nj", 2))
    recipe.first_output = (root / "demo.log").read_text()
    return recipe


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes in a file, and return its path."""

    def save(content, name="input"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
