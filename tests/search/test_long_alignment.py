"""Windows, anchors and mismatches. Word n of the speech lasts from frame 10 n, for 8."""

import numpy as np
import pytest

from pyspeech.search.anchors import BLOCK, find_anchors
from pyspeech.search.forced import Gaps
from pyspeech.search.long_alignment import align_long
from pyspeech.search.mismatches import compare
from unit_searches import CTC, HMM, scores_of

WINDOW = 400


def draw(seed, count, kinds=10):
    return np.random.default_rng(seed).integers(kinds, size=count).tolist()


class Watched:
    """Scores that remember the longest stretch that was read."""

    def __init__(self, scores):
        self.scores, self.longest = scores, 0

    def __len__(self):
        return len(self.scores)

    def __getitem__(self, frames):
        self.longest = max(self.longest, frames.stop - frames.start)
        return self.scores[frames]


def starts(search, text, spoken):
    """For each word of the text, its place in the speech, or None."""
    scores, found, reached = Watched(scores_of(spoken)), [], 0
    for frames, words, parts in align_long(search, list(map(str, text)), scores, WINDOW):
        assert (frames.start, words.start) == (reached, len(found))
        found += [(frames.start + each[0].start) / 10 if each else None for each in parts]
        reached = frames.stop
    assert (reached, len(found), scores.longest) == (len(scores), len(text), WINDOW)
    return found


@pytest.mark.parametrize("search", [HMM, CTC])
def test_windows_place_every_word_of_a_true_text(search):
    assert starts(search, draw(0, 300), draw(0, 300)) == list(range(300))


@pytest.mark.parametrize(
    ("search", "place", "untranscribed", "unspoken"),
    [(HMM, 0, 100, 0), (CTC, 0, 0, 5000), (HMM, 150, 130, 700), (CTC, 300, 100, 700)],
)
def test_the_text_is_found_again_after_more_than_a_window(search, place, untranscribed, unspoken):
    shared = draw(0, 300)
    text = [*shared[:place], *draw(1, unspoken), *shared[place:]]
    spoken = [*shared[:place], *[10] * untranscribed, *shared[place:]]
    expected = [*range(place), *[None] * unspoken, *range(place + untranscribed, len(spoken))]
    found = starts(search, text, spoken)
    wrong = [n for n, pair in enumerate(zip(found, expected, strict=True)) if pair[0] != pair[1]]
    # A word at the edge may also occur among those that are not spoken.
    assert len(wrong) <= 4


def test_a_text_that_repeats_itself_is_followed_in_order():
    assert starts(CTC, draw(0, 70) * 4, draw(0, 70) * 4) == list(range(280))


def test_anchors_find_a_chapter_in_a_book_when_a_third_is_misheard():
    random = np.random.default_rng(0)
    book = random.integers(1, 30, size=300_000)
    truth = np.flatnonzero(random.random(5000) > 0.08) + 200_000
    heard = np.where(random.random(len(truth)) < 0.25, random.permutation(book[truth]), book[truth])
    anchors = find_anchors(heard, book)
    assert len(anchors) > 0.9 * len(heard) / BLOCK
    assert max(abs(truth[anchor.heard] - anchor.text) for anchor in anchors) < 20


@pytest.mark.parametrize("search", [HMM, CTC])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 1 2 3 4 5 6 7 8 9", []),
        ("0 1 2 3 5 6 7 8 9", [("untranscribed", range(4, 4))]),
        # A wrong word fits these scores as badly as a pause does, so it takes only a part of them.
        ("0 1 2 10 10 10 6 7 8 9", [("different", range(3, 6)), ("untranscribed", range(6, 6))]),
        ("0 1 2 3 10 10 10 10 4 5 6 7 8 9", [("unspoken", range(4, 8))]),
        ("0 1 2 10 8 9", [("different", range(3, 4)), ("untranscribed", range(4, 4))]),
        ("", [("untranscribed", range(0))]),
    ],
)
def test_each_kind_of_difference_is_found_in_its_place(search, text, expected):
    words, scores = text.split(), scores_of(range(10))
    _, found = compare(search, words, search.force(words, scores, Gaps.ALLOWED), scores)
    found = [(each.kind, each.words.start, len(each.words)) for each in found if each.doubt > 0.3]
    assert found == [(kind, words.start, len(words)) for kind, words in expected]


def test_doubt_depends_on_neither_the_frame_rate_nor_the_scale_of_the_scores():
    words, scores = ["0", "2"], scores_of([0, 1, 2])
    doubts = [
        compare(CTC, words, CTC.force(words, each, Gaps.ALLOWED), each)[1][0].doubt
        for each in (scores, 3 * scores, scores.repeat(2, axis=0))
    ]
    assert doubts == pytest.approx([doubts[0]] * 3)
