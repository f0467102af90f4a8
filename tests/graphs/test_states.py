import pytest

from pyspeech.errors import UserError
from pyspeech.graphs.states import Question, States

TIED = States(
    {
        "SIL": (0,),
        "a": (Question("left", frozenset({"#"}), 1, Question("right", frozenset("ab"), 2, 3)),),
        "b": (4, 5),
    }
)


def test_monophones_are_numbered_after_silence():
    states = States.monophone(["a", "SIL", "b"], states_per_phone=2, silence_states=3)
    assert (states.count, states.silence) == (7, (0, 1, 2))
    assert states.of_word(("b", "a", "b")) == (5, 6, 3, 4, 5, 6)


def test_trees_ask_about_neighbours_within_the_word():
    assert TIED.of_word(("a", "a", "b", "a")) == (1, 2, 4, 5, 3)
    assert TIED.count == 6


def test_an_inventory_survives_saving(tmp_path):
    TIED.write(tmp_path / "states.json")
    assert States.read(tmp_path / "states.json") == TIED


def test_a_damaged_inventory_is_refused(saved):
    path = saved('{"format": "state inventory", "version": 1, "trees": {"a": [{}]}}')
    with pytest.raises(UserError, match="damaged"):
        States.read(path)
