"""Which recognisers can stream, and what their streams share."""

from pathlib import Path

import numpy as np

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.speech_mean import read_speech_mean
from pyspeech.errors import UserError
from pyspeech.experiment.config import NetworkConfig
from pyspeech.features.silence import level_columns
from pyspeech.inference.recogniser import InputConfig, Recogniser, StreamingRecogniser
from pyspeech.inference.streaming.pipeline import StreamingModel

# A recording's background lies about this many standard deviations below its mean.
_BACKGROUND = 1.25
_REMEDY = "Train one from a streaming configuration, such as egs/custom/conf/streaming.yaml"


def streaming_model(config: InputConfig, folder: Path, recogniser: Recogniser) -> StreamingModel:
    if not (isinstance(recogniser, StreamingRecogniser) and isinstance(config, NetworkConfig)):
        raise _refusal(folder, "Whisper and published CTC models read a whole utterance at once")
    features, field = config.features, config.model.receptive_field()
    if features.kind not in ("fbank", "mfcc") or features.pitch:
        raise _refusal(
            folder, "only filterbanks and MFCCs, without pitch, are computed on a stream"
        )
    if field is None:
        raise _refusal(folder, f"its encoder, {config.model.name}, reads a whole utterance at once")
    if config.input.cmvn not in ("running", "corpus"):
        raise _refusal(folder, f"its input.cmvn is {config.input.cmvn}, which needs later audio")
    if reason := recogniser.streaming_obstacle():
        raise _refusal(folder, reason)
    prior = CmvnPrior.read(folder)
    quiet = prior.mean.copy()
    columns = level_columns(features, len(quiet))
    quiet[columns] -= _BACKGROUND * np.sqrt(prior.variance[columns])
    mean = read_speech_mean(folder) if config.input.cmvn == "running" else None
    quiet_frame = (quiet if mean is None else quiet - mean).astype(np.float32)
    step = recogniser.frames_per_output
    return StreamingModel(features, config.input, field, recogniser.runner, step, mean, quiet_frame)


def _refusal(folder: Path, reason: str) -> UserError:
    return UserError(f"{folder} cannot stream: {reason}. {_REMEDY}")
