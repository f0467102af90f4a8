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
    search = _new_search(graph, beam, max_active)
    scores = np.ascontiguousarray(log_likelihoods, np.float32)
    search.decode(kaldi_decoder.DecodableCtc(scores))
    found, path = search.get_best_path()
    if not found:
        return Hypothesis([], -np.inf), False
    _, _, outputs, costs = kaldifst.get_linear_symbol_sequence(path)
    return Hypothesis(outputs, -costs.value2, -costs.value1), search.reached_final()


class GrowingPath:
    """The same search, on frames that come block by block."""

    def __init__(self, graph: kaldifst.StdFst, states: int, beam: float, max_active: int) -> None:
        self._graph, self._states = graph, states  # The search does not keep its graph alive.
        self._search = _new_search(graph, beam, max_active)
        self._search.init_decoding()

    def advance(self, log_likelihoods: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """The best path so far, which may end anywhere: each frame's column, and its outputs."""
        check_scores(log_likelihoods, self._states)
        scores = np.ascontiguousarray(log_likelihoods, np.float32)
        offset = self._search.num_frames_decoded()
        self._search.advance_decoding(kaldi_decoder.DecodableCtc(scores, offset))
        found, path = self._search.get_best_path(use_final_probs=False)
        if not found:
            return np.arange(0), []
        _, inputs, outputs, _ = kaldifst.get_linear_symbol_sequence(path)
        return np.array(inputs, np.intp) - 1, outputs


def _new_search(
    graph: kaldifst.StdFst, beam: float, max_active: int
) -> kaldi_decoder.FasterDecoder:
    options = kaldi_decoder.FasterDecoderOptions(beam, max_active, min(20, max_active - 1))
    return kaldi_decoder.FasterDecoder(graph, options)
