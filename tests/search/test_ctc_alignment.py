from itertools import groupby, product

import numpy as np
import pytest

from pyspeech.search.ctc_alignment import align_tokens


def runs(path):
    frame = 0
    for token, group in groupby(path):
        start, frame = frame, frame + len(list(group))
        if token:
            yield token, start, frame


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("separator", [None, 3])
def test_the_path_is_the_best_of_all_that_spell_the_words(seed, separator):
    words, between = [[(1,), (2, 1)], [(1, 2), (2, 2)]], (separator,) if separator else ()
    allowed = {(*first, *between, *second) for first, second in product(*words)}
    scores = np.random.default_rng(seed).normal(size=(6, 4))
    paths = (p for p in product(range(4), repeat=6) if tuple(r[0] for r in runs(p)) in allowed)
    best = max(paths, key=lambda path: scores[range(6), path].sum())

    first, second = align_tokens(words, separator, scores)
    assert [*first, *second] == [run for run in runs(best) if run[0] != separator]
    assert tuple(peak.unit for peak in second) in words[1]


def test_equal_neighbours_need_a_frame_between_them():
    assert align_tokens([[(1,)], [(1,)]], None, np.zeros((2, 2))) is None
    assert align_tokens([[(1,)], [(1,)]], None, np.zeros((3, 2))) == [[(1, 0, 1)], [(1, 2, 3)]]
