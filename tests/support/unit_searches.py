"""An HMM and CTC over made-up scores, in which word n of the speech lasts from frame 10 n, for 8.

The word `w` is said with the columns 2 w + 1 and 2 w + 2. Column 0 is silence, or the blank.
"""

import numpy as np

from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States
from pyspeech.search.ctc_alignment import align_tokens
from pyspeech.search.forced import Gaps, Part
from pyspeech.search.hmm_alignment import HmmAligner
from pyspeech.search.units import UnitSearch

WORDS = 11


def scores_of(words):
    columns = [c for w in words for c in [2 * w + 1] * 4 + [2 * w + 2] * 4 + [0] * 2]
    return 12 * (np.eye(2 * WORDS + 1, dtype=np.float32)[columns] - 1)


class _Ctc(UnitSearch):
    def spell(self, word):
        return 2 * int(word) + 1, 2 * int(word) + 2

    def unit_scores(self, scores):
        return scores

    def force(self, words, scores, gaps=Gaps.NONE):
        return align_tokens([[self.spell(word)] for word in words], None, scores, gaps)


class _Hmm(_Ctc):
    def force(self, words, scores, gaps=Gaps.NONE):
        lexicon = Lexicon({word: (tuple(map(str, self.spell(word))),) for word in words})
        states = States.monophone([str(n) for n in range(1, 2 * WORDS + 1)], 1, 1)
        found = HmmAligner(lexicon, states).phones(words, scores, gaps)
        return found and [[Part(int(name), a, b) for name, a, b in word] for word in found]


CTC, HMM = _Ctc(), _Hmm()
