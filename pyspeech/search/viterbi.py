"""Viterbi beam search through a graph whose input label n + 1 reads column n of a matrix."""

import kaldi_decoder
import kaldifst
import numpy as np

from pyspeech.errors import UserError
from pyspeech.search.hypothesis import Hypothesis


def check_scores(log_likelihoods: np.ndarray, states: int) -> None:
    """Refuse a matrix that the search, which checks nothing, would crash on or misread."""
    if log_likelihoods.ndim != 2 or log_likelihoods.shape[1] < states:
        raise UserError(
            f"the graph reads {states} states a frame, but the log-likelihoods have shape "
            f"{log_likelihoods.shape}; use the graph that was built for this model"
        )
    if not (log_likelihoods < np.inf).all():
        raise UserError("the log-likelihoods hold NaN or infinity; check the model and features")


def best_path(
    graph: kaldifst.StdFst, log_likelihoods: np.ndarray, beam: float, max_active: int = 2**31 - 1
) -> tuple[Hypothesis[int], bool]:
    """Return the best path's output labels and scores, and whether it ends in a final state."""
    options = kaldi_decoder.FasterDecoderOptions(beam, max_active, min(20, max_active - 1))
    search = kaldi_decoder.FasterDecoder(graph, options)
    scores = np.ascontiguousarray(log_likelihoods, np.float32)
    search.decode(kaldi_decoder.DecodableCtc(scores))
    found, path = search.get_best_path()
    if not found:
        return Hypothesis([], -np.inf), False
    _, _, outputs, costs = kaldifst.get_linear_symbol_sequence(path)
    return Hypothesis(outputs, -costs.value2, -costs.value1), search.reached_final()
