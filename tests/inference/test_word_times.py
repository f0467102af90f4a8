import numpy as np
import pytest

from pyspeech.graphs.alignment import Span
from pyspeech.inference.word_times import spread, widen


def mask(pattern):
    return np.array([mark == "#" for mark in pattern])


def test_peaks_grow_to_meet_halfway_or_to_the_quiet_between_words():
    words = [[Span("a", 3, 4), Span("b", 8, 9)], [Span("c", 11, 12)], [Span("d", 18, 19)]]
    assert widen(words, mask("..###.########...####.")) == [
        [("a", 2, 6), ("b", 6, 10)],
        [("c", 10, 14)],
        [("d", 17, 21)],
    ]


def test_words_are_spread_over_the_loud_frames_by_their_lengths():
    found = spread(["a", "longer"], mask("..######...###########."))
    assert found == [[("a", 2, 8)], [("longer", 11, 22)]]


@pytest.mark.parametrize("pattern", ["....", ".#..", "##", "."])
def test_every_word_gets_a_frame_however_few_are_loud(pattern):
    spans = [span for [span] in spread(["a", "b", "c"], mask(pattern))]
    assert [span.name for span in spans] == ["a", "b", "c"]
    assert all(0 <= span.start < span.end <= len(pattern) for span in spans)
