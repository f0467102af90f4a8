import pytest

from pyspeech.errors import UserError
from pyspeech.scoring.details import write_details

REFERENCES = {"a-1": ["go", "to", "语音"], "a-2": ["yes"], "b-1": ["to", "be"], "c-1": []}
HYPOTHESES = {
    "a-1": ["go", "two", "语音", "x"],
    "a-2": ["yes", "</s>"],
    "b-1": ["two", "be"],
    "c-1": ["uh"],
}
UTT2SPK = {"a-1": "a", "a-2": "a", "b-1": "b", "c-1": "c"}


def test_a_worked_example(tmp_path):
    write_details(tmp_path, REFERENCES, HYPOTHESES, UTT2SPK)
    files = {path.name: path.read_text("utf-8").splitlines() for path in tmp_path.iterdir()}
    assert files["per_speaker.txt"] == [
        "speaker  utterances  words  ins  del  sub  WER    SER",
        "a        2           4      1    0    1    50.00  50.00",
        "b        1           2      0    0    1    50.00  100.00",
        "c        1           0      1    0    0    inf    100.00",
    ]
    assert files["per_utterance.txt"][:5] == [
        "a-1  ref  go  to   语音  ***",
        "a-1  hyp  go  two  语音  x",
        "a-1  op   .   sub  .     ins",
        "",
        "b-1  ref  to   be",
    ]
    assert files["confusions.txt"] == [
        "count  op   reference  hypothesis",
        "2      sub  to         two",
        "1      ins  ***        uh",
        "1      ins  ***        x",
    ]


def test_a_missing_hypothesis_shows_as_deletions(tmp_path):
    write_details(tmp_path, {"a-2": ["yes"]}, {}, UTT2SPK)
    assert (tmp_path / "confusions.txt").read_text().split()[4:] == ["1", "del", "yes", "***"]


def test_an_utterance_without_a_speaker_is_named(tmp_path):
    with pytest.raises(UserError, match="no speaker for a-1"):
        write_details(tmp_path / "details", REFERENCES, HYPOTHESES, {})
    assert not list(tmp_path.iterdir())
