"""The releases whose fixtures are in releases/. Each test here runs once for each."""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path.append(str(HERE))  # The tests share modules with make_fixtures.py.


@pytest.fixture(
    scope="session", params=sorted((HERE / "releases").iterdir()), ids=lambda path: path.name
)
def release(request):
    return request.param


@pytest.fixture
def frozen(release, tmp_path):
    """The release's recipes, runs and corpora, in a folder of the test's own."""
    import frozen_folder

    return frozen_folder.unpack(release, tmp_path.resolve())
