"""When each token is said, from the decoder's attention."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from torch import Tensor

from pyspeech.tasks.whisper.model import WhisperModel
from pyspeech.tasks.whisper.padding import Memory

_SMOOTHED_STATES = 7


def token_edges(
    model: WhisperModel, memory: Memory, prompt: Sequence[int], tokens: Sequence[int], states: int
) -> list[int] | None:
    """The state at which each token begins, and then that at which the last one ends.

    `memory` is one utterance's, with so many `states` of speech. None if the tokens cannot fit.
    """
    if len(tokens) >= states:
        return None
    inputs = torch.tensor([[*prompt, *tokens]], device=model.device)
    # The step that predicts a token attends to that token's sound.
    weights = _attention_scores(model, memory, inputs)[:, :, :states].softmax(2)
    deviation, mean = torch.std_mean(weights, dim=1, keepdim=True, correction=0)
    standard = ((weights - mean) / (deviation + 1e-12))[:, len(prompt) - 1 :].cpu().numpy()
    return best_starts(median_filter(standard, (1, 1, _SMOOTHED_STATES)).mean(axis=0))


def _attention_scores(model: WhisperModel, memory: Memory, inputs: Tensor) -> Tensor:
    """(heads, steps, states), of the heads that the model names as following the speech."""
    projected: dict[Any, Tensor] = {}

    def keep(projection: Any, _: Any, output: Tensor) -> None:
        projected[projection] = output[0]

    heads = [(model.decoder.layers[n].encoder_attn, head) for n, head in model.alignment_heads]
    with ExitStack() as hooks:
        for attention in {attention for attention, _ in heads}:
            for projection in (attention.q_proj, attention.k_proj):
                hooks.enter_context(projection.register_forward_hook(keep))
        model.decode(inputs, memory)
    scores = []
    for attention, head in heads:
        queries, keys = (
            projected[projection].chunk(attention.num_heads, dim=1)[head]
            for projection in (attention.q_proj, attention.k_proj)
        )
        scores.append(queries @ keys.T * attention.scaling)
    return torch.stack(scores)


def best_starts(scores: NDArray[np.float32]) -> list[int]:
    """Share out the columns among the rows, in order and at least one each, for the highest sum.

    Give each row's first column.
    """
    sums = np.pad(scores.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
    # The best sum of the rows so far, for each number of columns that they take.
    best = np.array([0.0, *[-np.inf] * scores.shape[1]])
    entries = []
    for row in sums:
        entries.append(best - row)
        best = np.append(-np.inf, row[1:] + np.maximum.accumulate(entries[-1])[:-1])
    starts = [scores.shape[1]]
    for entry in reversed(entries):
        starts.append(int(entry[: starts[-1]].argmax()))
    return starts[:0:-1]
