"""The n-best list of a recording that was decoded in pieces."""

from collections.abc import Sequence

import numpy as np

from pyspeech.inference.transcript import Alternative
from pyspeech.search.hypothesis import Hypothesis


def joined(
    earlier: Sequence[Alternative], piece: Sequence[Hypothesis[str]], count: int
) -> tuple[Alternative, ...]:
    """The best distinct sentences that begin with one of `earlier` and end with one of `piece`."""
    totals = np.add.outer([each.score for each in earlier], [each.score or 0 for each in piece])
    found: dict[str, Alternative] = {}
    for cell in np.argsort(-totals, axis=None, kind="stable"):
        if len(found) == count:
            break
        first, second = earlier[cell // len(piece)], piece[cell % len(piece)]
        text = " ".join([first.text, *second.symbols]).lstrip(" ")
        acoustic = first.acoustic_score + (second.acoustic_score or 0)
        language = first.language_score + (second.language_score or 0)
        scores = (round(float(x), 4) for x in (totals.flat[cell], acoustic, language))
        found.setdefault(text, Alternative(text, *scores))
    return tuple(found.values())
