"""Forced alignment for stage 3, with the lexicon, states and transcripts that stage 2 used."""

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.inputs import Matrix
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.search.hmm_alignment import HmmAligner
from pyspeech.tasks.hybrid.own_targets import OwnTargets
from pyspeech.tasks.hybrid.task import Align


def transcript_aligner(targets: OwnTargets) -> Align:
    lexicon = Lexicon.read(targets.folder / "lexicon.txt")
    aligner = HmmAligner(lexicon, targets.states())
    words = {name: targets._transcripts(name, lexicon) for name in targets.experiment.labelled}

    def align(name: str, utterance: str, scores: Matrix) -> NDArray[np.int32] | None:
        alignment = aligner.hmm(words[name][utterance]).align(scores)
        return alignment.states if alignment else None

    return align
