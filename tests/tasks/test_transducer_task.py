"""A transducer through stages 1 to 5, on words that are tones."""

import shutil

import pytest

import tones
from inline import run_inline
from pyspeech.api.models import Transcriber
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.kaldi.tables import read_transcripts
from recipes import history, results
from tones import CTC

# The encoder sees a whole tone, or a repeated word could not be told from a long one.
ENCODER = 'model={"name": "convolutional", "subsampling": 4, "width": 24, "layers": 2, "kernel": 7}'
TRANSDUCER = (ENCODER, "transducer.width=24", "loss.ctc_weight=0.3", "train.passes=10")


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transducer")
    tones.write_recipe_data(folder, train=8, dev=2, test=2)
    return folder


@pytest.fixture(scope="module")
def trained(recipe):
    return run_inline(recipe, "greedy", CTC, *TRANSDUCER)


@pytest.mark.parametrize("search", ["greedy", "beam"])
def test_each_search_recognises_the_test_set_and_a_file(recipe, trained, search, tmp_path):
    shutil.copytree(trained, recipe / "exp" / tmp_path.name)
    experiment = run_inline(recipe, tmp_path.name, CTC, *TRANSDUCER, f"decode.search={search}")
    references = read_transcripts(recipe / "data/test/text")
    assert history(experiment) == history(trained)
    assert read_transcripts(experiment / "test/hyp.txt") == references
    transcript = Transcriber(experiment).file(recipe / "corpus/my audio/test3.flac")
    assert [word.word for word in transcript.words] == references["test3"]
    assert transcript.timing == "ctc"


def test_the_loss_weighs_its_parts_and_cv_reports_the_wer(trained):
    metrics = [record["cv_figures"] for record in history(trained)]
    for each in metrics:
        assert each["loss"] == pytest.approx(0.3 * each["ctc"] + 0.7 * each["transducer"])
    assert metrics[1]["wer"] > metrics[-1]["wer"] == results(trained)["dev"]["wer"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"loss": {}}, "loss.ctc_weight between 0 and 1"),
        ({"loss": {"ctc_weight": 0}}, "loss.ctc_weight between 0 and 1"),
        ({"decoder": {"name": "recurrent"}}, "either a decoder or a transducer"),
        ({"loss": {"ctc_weight": 0.3, "label_smoothing": 0.2}}, "label_smoothing"),
        ({"decode": {"search": "beam", "token_bonuses": [1]}}, "token_bonuses"),
    ],
)
def test_settings_that_a_transducer_cannot_use_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        make_config({"task": "asr", "transducer": {}, "loss": {"ctc_weight": 0.3}, **values}, "x")
