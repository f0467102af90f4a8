import numpy as np
import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi.tables import write_table
from pyspeech.scoring.backend import Backend
from pyspeech.scoring.fusion import Fusion
from pyspeech.tasks.speaker.protocol import Protocol
from pyspeech.tasks.speaker.settings import TrialSettings

EMBEDDINGS = {
    "a1": [1, 0],
    "a2": [0, 5],
    "a3": [3, 4],
    "a4": [-1, -0.1],
    "b1": [-1, 0],
    "b2": [-4, 3],
    "c1": [1, 1],
}
TRIALS = "ann a3 target\nann b1 nontarget\nb1 b2 target\n"
COSINE = Fusion([Backend(np.zeros(2))])


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = tmp_path / "data/test"
    data.mkdir(parents=True)
    write_table(data / "utt2spk", {name: name[0] for name in EMBEDDINGS})

    def read(**files):
        for name, text in files.items():
            (data / name).write_text(text)
        return Protocol.read(data, data, TrialSettings())

    return read


def test_a_trial_may_name_a_speaker_enrolled_from_several_utterances(read):
    scores = read(trials=TRIALS, enrolment="ann a1 a2\n").score(COSINE, EMBEDDINGS)
    assert scores == pytest.approx([1.4 / 2**0.5, -1 / 2**0.5, 0.8])


def test_identification_never_tests_what_it_enrolled(read):
    assert read().identify(COSINE, EMBEDDINGS, 3) == {"a3": "a", "a4": "b", "b2": "b"}
    assert set(read().identify(COSINE, EMBEDDINGS, 1)) == {"a2", "a3", "a4", "b2"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"trials": TRIALS}, "trials names ann, which"),
        ({"trials": TRIALS, "enrolment": "ann a1 a9"}, "ann is given a9"),
        ({"trials": TRIALS, "enrolment": "ann"}, "expected a new name, then utterances"),
        ({"trials": TRIALS, "enrolment": "a1 a2"}, "expected a new name, then utterances"),
        ({"enrolment": "ann a1"}, "needs trials"),
    ],
)
def test_lists_that_do_not_fit_the_set_are_refused(read, files, message):
    with pytest.raises(UserError, match=message):
        read(**files)
