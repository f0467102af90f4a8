import numpy as np
import pytest

from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States
from pyspeech.graphs.tying import tie
from pyspeech.search.hmm_alignment import HmmAligner

MONOPHONES = States.monophone("abmnpz", 1, 1)
# Stops sound alike, and so do nasals.
SOUNDS = {"SIL": -20, "a": 20, "b": -5, "p": -6, "m": 5, "n": 6}


@pytest.fixture(scope="module")
def examples():
    """Forty frames a phone, in which `a` changes much after a nasal and a little before a stop."""
    words = ["ba", "pa", "ma", "na", "bab", "pap"]
    aligner = HmmAligner(Lexicon({word: (tuple(word),) for word in words}), MONOPHONES)
    random = np.random.default_rng(0)
    made = []
    for word in words:
        alignment = aligner.flat([word], np.pad(np.ones(40 * len(word), bool), 10))
        means = [
            SOUNDS[phone] + (phone == "a") * (8 * (left in "mn") + 3 * (right in "bp"))
            for left, phone, right, _ in alignment.units
        ]
        frames = np.repeat(means, alignment.durations)[:, None]
        made.append((alignment, frames + random.normal(size=(len(frames), 2))))
    return made


def groups(states, words):
    """Group words by the state of their `a`."""
    found = {}
    for word in words.split():
        found.setdefault(states.of_word(tuple(word))[word.index("a")], []).append(word)
    return sorted(map(" ".join, found.values()))


def test_the_greatest_differences_are_split_first(examples):
    words = "ba pa ma na bab pap"
    assert groups(tie(MONOPHONES, examples, 8, 10), words) == ["ba pa bab pap", "ma na"]
    assert groups(tie(MONOPHONES, examples, 9, 10), words) == ["ba pa", "bab pap", "ma na"]


def test_no_split_leaves_too_few_frames(examples):
    states = tie(MONOPHONES, examples, max_states=100, min_frames=80)
    frames = np.bincount(np.concatenate([alignment.relabel(states) for alignment, _ in examples]))
    assert states.count == 9
    assert frames.min() == 40  # m and n, which never split
    assert (frames[list(states.of_word(tuple("bab")))] >= 80).all()


def test_unseen_contexts_and_phones_have_states(examples):
    states = tie(MONOPHONES, examples, max_states=100, min_frames=1)
    reached = {s for x in "abmnpz" for y in "abmnpz" for s in states.of_word((x, "a", y, "z"))}
    assert reached <= set(range(1, states.count))
    assert states.trees["SIL"] == (0,)
    assert states.trees["z"] == (states.count - 1,)


def test_the_order_of_examples_does_not_matter(examples):
    assert tie(MONOPHONES, examples, 12, 10) == tie(MONOPHONES, reversed(examples), 12, 10)


def test_nothing_splits_without_room_or_evidence(examples):
    constant = [(alignment, np.ones_like(vectors)) for alignment, vectors in examples]
    assert tie(MONOPHONES, examples, 3, 1) == MONOPHONES
    assert tie(MONOPHONES, constant, 100, 1) == MONOPHONES
    assert tie(MONOPHONES, [], 100, 1) == MONOPHONES
