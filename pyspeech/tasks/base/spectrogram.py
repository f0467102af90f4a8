"""The report's plot of one utterance's features."""

import itertools
from dataclasses import replace
from typing import Any

from pyspeech.errors import UserError
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.report_items import AlignedErrors, Image
from pyspeech.experiment.system import Result
from pyspeech.kaldi.archive import read_matrix
from pyspeech.kaldi.tables import read_table


def with_spectrogram(result: Result, experiment: Experiment[Any], name: str) -> Result:
    """Add the features of a set's worst utterance, or else its first, if they are still stored."""
    errors = (each for each in result.report_items if isinstance(each, AlignedErrors))
    try:
        locations = read_table(experiment.features / name / "feats.scp")
        utterance = next(itertools.chain(*(each.utterances for each in errors), locations))
        features = read_matrix(utterance, locations[utterance])
    except (UserError, OSError, KeyError):
        return result
    seconds = len(features) * experiment.config.features.frame_shift / 1000
    image = Image(f"The features of {utterance}", features, seconds, "feature")
    return replace(result, report_items=[*result.report_items, image])
