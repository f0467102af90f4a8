"""Both aligners on text that differs from the speech. Word n lasts from frame 10 n, for 8."""

import tracemalloc

import numpy as np
import pytest

from pyspeech.errors import UserError
from pyspeech.search import forced
from pyspeech.search.ctc_alignment import align_tokens
from pyspeech.search.forced import Gaps
from pyspeech.search.mismatches import compare
from unit_searches import CTC, HMM, scores_of

SPOKEN = np.random.default_rng(0).integers(10, size=80).tolist()


def completed(search, words, scores):
    words = list(map(str, words))
    return compare(search, words, search.force(words, scores, Gaps.ALLOWED), scores)[0]


def by_hmm(words, scores):
    return completed(HMM, words, scores)


def by_ctc(words, scores):
    return completed(CTC, words, scores)


def misplaced(found, places):
    """The spoken words, of those at these places, that were found elsewhere."""
    times = [(parts[0].start, parts[-1].end) if parts else None for parts in found]
    pairs = zip(places, times, strict=True)
    return {n for n, time in pairs if n is not None and time != (10 * n, 10 * n + 8)}


@pytest.mark.parametrize("align", [by_hmm, by_ctc])
@pytest.mark.parametrize("place", [0, 30, 80])
@pytest.mark.parametrize(("missing", "added"), [(3, 0), (25, 0), (0, 1), (0, 40), (6, 30)])
def test_only_words_beside_a_gap_move(align, place, missing, added):
    place = min(place, 80 - missing)
    text = [*SPOKEN[:place], *[10] * added, *SPOKEN[place + missing :]]
    places = [*range(place), *[None] * added, *range(place + missing, 80)]
    found = align(text, scores_of(SPOKEN))
    assert misplaced(found, places) <= {place - 1, place + missing}
    edges = [edge for parts in found for part in parts for edge in part[1:]]
    assert edges == sorted(edges)


@pytest.mark.parametrize("align", [by_hmm, by_ctc])
def test_words_that_are_said_badly_keep_their_stretch_of_the_audio(align):
    found = align([*SPOKEN[:5], 10, 10, 10, *SPOKEN[8:20]], scores_of(SPOKEN[:20]))
    assert misplaced(found, [*range(5), None, None, None, *range(8, 20)]) <= {4, 8}
    assert all(parts and 40 < parts[0].start < parts[-1].end < 88 for parts in found[5:8])


@pytest.mark.parametrize("block", [1, 7, 30, 31])
def test_the_size_of_a_block_changes_nothing(block, monkeypatch):
    scores = np.random.default_rng(block).normal(0, 30, size=(30, 23))
    whole = by_hmm(SPOKEN[:6], scores), by_ctc(SPOKEN[:6], scores)
    monkeypatch.setattr(forced, "_BLOCK", block)
    monkeypatch.setattr(forced, "_BLOCK_SCORES", 0)
    assert (by_hmm(SPOKEN[:6], scores), by_ctc(SPOKEN[:6], scores)) == whole


def test_memory_is_far_less_than_a_score_for_every_frame_and_node():
    scores = scores_of(SPOKEN * 10)
    tracemalloc.start()
    by_hmm(SPOKEN * 10, scores)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 3200 * 8 / 5


def test_too_large_a_search_is_refused_before_it_starts():
    with pytest.raises(UserError, match="over the limit of 1,000,000,000"):
        align_tokens([[(1,)] * 300] * 2, None, np.zeros((12_000, 2)))
