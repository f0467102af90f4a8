from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import Question, States
from pyspeech.search.hmm_alignment import HmmAligner

LEXICON = Lexicon({"A": (("a",), ("b", "a")), "BB": (("b", "b"),), "C": (("c",),)})
# Silence is state 0, a is 1 and b is 2.
ALIGNER = HmmAligner(LEXICON, States.monophone("ab", 1, 1))


def favouring(states, margin=10.0):
    return margin * (np.eye(3)[states] - 1)


def mask(pattern):
    return np.array([frame == "x" for frame in pattern], bool)


def every_path(words, frames):
    spellings = {"A": [[1], [2, 1]], "BB": [[2, 2]]}
    slots = [[[], [0]]]
    for word in words:
        slots += [spellings[word], [[], [0]]]
    for choice in product(*slots):
        if chain := [state for part in choice for state in part]:
            for cuts in combinations(range(1, frames), len(chain) - 1):
                yield np.repeat(chain, np.diff([0, *cuts, frames]))


@pytest.mark.parametrize("words", [[], ["A"], ["A", "A"], ["BB", "A"], ["A", "BB", "A"]])
@pytest.mark.parametrize("frames", [4, 7])
def test_finds_the_best_of_all_paths(words, frames):
    for scores in np.random.default_rng(frames).normal(size=(3, frames, 3)):
        best = max(every_path(words, frames), key=lambda path: scores[range(frames), path].sum())
        found = ALIGNER.hmm(words).align(scores).states
        assert (found.dtype, found.tolist()) == (np.int32, best.tolist())


def test_spans_tell_repeated_phones_apart():
    alignment = ALIGNER.hmm(["BB", "A", "A"]).align(favouring([0, 0, 2, 2, 0, 1, 1]))
    assert alignment.words == (("BB", 2, 4), ("A", 5, 6), ("A", 6, 7))
    assert alignment.phones == (
        *(("SIL", 0, 2), ("b", 2, 3), ("b", 3, 4)),
        *(("SIL", 4, 5), ("a", 5, 6), ("a", 6, 7)),
    )
    assert alignment.units[1:3] == (("#", "b", "b", 0), ("b", "b", "#", 0))


def test_relabelling_keeps_the_segmentation():
    tied = States({"SIL": (0,), "a": (1,), "b": (Question("left", frozenset("b"), 2, 3),)})
    alignment = ALIGNER.hmm(["BB"]).align(favouring([0, 0, 2, 2, 0]))
    assert alignment.relabel(tied).tolist() == [0, 0, 3, 2, 0]


def test_a_path_far_outside_the_beam_is_still_found():
    alignment = ALIGNER.hmm(["BB"] * 30).align(favouring([0] * 60, margin=1000.0))
    assert alignment.states.tolist() == [2] * 60


@pytest.mark.parametrize(("words", "frames"), [(["BB", "A"], 2), (["A"], 0), ([], 0)])
def test_too_few_frames_give_no_alignment(words, frames):
    assert ALIGNER.hmm(words).align(np.zeros((frames, 3))) is None
    assert ALIGNER.flat(words, np.ones(frames, bool)) is None


def test_impossible_frames_give_no_alignment():
    assert ALIGNER.hmm(["A"]).align(np.full((4, 3), -np.inf)) is None


@pytest.mark.parametrize("word", ["C", "ABSENT"])
def test_a_word_without_states_is_named(word):
    with pytest.raises(UserError, match=f"cannot align {word}"):
        ALIGNER.hmm([word]).align(np.zeros((5, 3)))


@pytest.mark.parametrize(
    ("words", "speech", "expected"),
    [
        ("A BB", "..xxxxxx.", "001122220"),
        ("A BB", ".xx.xxx..", "011222200"),
        ("A BB", ".xx.....xxxx.", "0110000022220"),
        ("A", "x..............xxxxx.", "000000000000000111110"),
        ("A BB", "...x..", "112222"),
        ("A BB", "......", "112222"),
        ("", ".xx.", "0000"),
    ],
)
def test_a_flat_start_spreads_states_over_speech(words, speech, expected):
    assert "".join(map(str, ALIGNER.flat(words.split(), mask(speech)).states)) == expected


@given(st.lists(st.sampled_from(["A", "BB"]), max_size=3), st.text("x.", min_size=12, max_size=40))
def test_a_flat_start_is_a_path_that_the_aligner_allows(words, speech):
    aligner = HmmAligner(LEXICON, States.monophone("ab", 2, 3))
    flat = aligner.flat(words, mask(speech))
    assert len(flat.states) == len(speech)
    again = aligner.hmm(words).align(np.eye(7)[flat.states])
    assert (again.states.tolist(), again.words) == (flat.states.tolist(), flat.words)


def test_a_path_that_is_behind_for_a_while_is_not_pruned():
    """Speech that the text lacks comes first, and sounds like the text's first 60 words."""
    lacking, spoken = [1, 2, 2] * 30 + [0] * 5, [1, 1, 1, 2, 2, 2] * 40
    scores = favouring([*lacking, *spoken], margin=30.0)
    scores[: len(lacking), 0] = -3
    words = ALIGNER.phones(["A", "BB"] * 40, scores)
    assert [word[0].start for word in words] == list(range(len(lacking), len(scores), 3))


def test_the_exact_search_takes_over_where_the_beam_loses_every_path_to_the_end():
    """Only the last frames can take the words, and each costs more than the beam."""
    hmm, scores = ALIGNER.hmm(["BB"] * 15), favouring([0] * 100, margin=200)
    assert hmm.graph.beam_path(hmm.ends, scores, 100) is None
    assert np.bincount(hmm.align(scores).states).tolist() == [70, 0, 30]
