from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from pyspeech.inference.segmentation import Lengths, cut
from pyspeech.inference.transcript import Mismatch, Transcript, Utterance
from pyspeech.kaldi.ctm import TimedWord


def said(pauses, *mismatches):
    """Word n is called n, lasts 1 s, and follows pause n. The last pause ends the utterance."""
    words, reached = [], 0.0
    for number, pause in enumerate(pauses[:-1]):
        words.append(TimedWord(str(number), reached + pause, reached := reached + pause + 1))
    utterance = Utterance("u", "r", "ann", 0.0, reached + pauses[-1])
    return Transcript(utterance, "hmm", tuple(words), mismatches=mismatches)


def different(place):
    return Mismatch("different", 0, 0, range(place, place + 1), 5)


def cuts(transcript, shortest=1, longest=20):
    return [(c.start, c.end, "".join(c.words)) for c in cut(transcript, Lengths(shortest, longest))]


def test_a_long_stretch_is_cut_in_its_longest_pause():
    assert cuts(said([1, 0, 0.2, 0.4, 0, 0.1]), longest=4) == [(0.75, 4.4, "012"), (4.4, 6.7, "34")]


def test_a_long_silence_is_left_out():
    assert cuts(said([0, 10, 0])) == [(0, 1.25, "0"), (10.75, 12, "1")]


def test_words_beside_a_mismatch_go_up_to_a_pause_or_else_one_goes():
    transcript = said([0, 0, 0.5, 0, 0, 0, 0, 0, 0, 0, 0.1], different(4))
    assert cuts(transcript) == [(0, 2.25, "01"), (6.5, 10.6, "6789")]


def test_a_margin_stops_short_of_untranscribed_speech():
    transcript = said([0, 0, 5, 0, 0], Mismatch("untranscribed", 2.2, 6.8, range(2, 2), 40))
    assert cuts(transcript) == [(0, 2.1, "01"), (6.9, 9, "23")]


def test_only_a_whole_utterance_may_be_shorter_than_the_limit():
    assert cuts(said([0, 0]), shortest=2) == [(0, 1, "0")]
    assert cuts(said([0, 0.5, 0], different(1)), shortest=2) == []
    assert cuts(said([3])) == []


@given(
    st.lists(st.sampled_from([0, 0, 0.1, 0.3, 3]), min_size=13, max_size=13),
    st.sets(st.integers(0, 11), max_size=3),
)
def test_cuts_hold_their_words_and_no_others(pauses, doubted):
    transcript = said(pauses, *map(different, doubted))
    found = cut(transcript, Lengths(0, 4))
    for each in found:
        inside = [
            w for w in transcript.words if w.end > each.start + 1e-6 < each.end > w.start + 1e-6
        ]
        assert each.words == tuple(word.word for word in inside)
        assert doubted.isdisjoint(map(int, each.words)) and each.end - each.start <= 4
    assert all(first.end <= second.start for first, second in pairwise(found))
    assert doubted or sum(len(each.words) for each in found) == 12
