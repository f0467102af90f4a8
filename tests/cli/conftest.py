"""A hybrid and a CTC model whose words are tones, trained once for the commands' tests."""

import pytest

import tones
from inline import run_inline
from pyspeech import cli
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import read_transcripts
from tone_models import CTC, HYBRID, SHARED


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transcribe")
    tones.write_recipe_data(folder, train=8, dev=1, test=2)
    return folder


@pytest.fixture(scope="session")
def hybrid(recipe):
    return run_inline(recipe, "hybrid", SHARED + HYBRID)


@pytest.fixture(scope="session")
def ctc(recipe):
    return run_inline(recipe, "ctc", SHARED + CTC)


@pytest.fixture(params=["hybrid", "ctc"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def text(recipe):
    return read_transcripts(recipe / "data/test/text")


@pytest.fixture(scope="session")
def files(recipe):
    return DataDir.read(recipe / "data/test").wav


@pytest.fixture
def run(capsys):
    def output(*words, status=0):
        capsys.readouterr()
        assert cli.main(list(map(str, words))) == status
        out, err = capsys.readouterr()
        return err if status else out

    return output
