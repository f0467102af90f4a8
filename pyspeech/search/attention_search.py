"""Searches with attention decoders, which the caller has put in evaluation mode."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyspeech.nn.decoders.base import END, Decoder
from pyspeech.search.ctc_prefixes import PrefixScorer
from pyspeech.search.ctc_search import LogProbs, average_posteriors, best_cells
from pyspeech.search.hypothesis import Hypothesis


def greedy_tokens(
    decoder: Decoder, memory: Tensor, lengths: Tensor, max_lengths: Tensor
) -> list[list[int]]:
    """Take the likeliest token at each step, for a padded batch: (batch, frames, width).

    `lengths` and `max_lengths`, (batch,), are each utterance's frames and its most tokens.
    """
    return [list(found.symbols) for found in greedy(decoder, memory, lengths, max_lengths)]


@torch.inference_mode()
def greedy(
    decoder: Decoder, memory: Tensor, lengths: Tensor, max_lengths: Tensor
) -> list[Hypothesis[int]]:
    """The same search, with each utterance's score."""
    state = decoder.start(memory, lengths)
    steps = [torch.full((len(memory),), END, device=memory.device)]
    scores = torch.zeros(len(memory), device=memory.device)
    max_lengths = max_lengths.to(memory.device)
    running = max_lengths > 0
    while running.any():
        logits, state = decoder.step(steps[-1], state)
        scores += logits.float().log_softmax(dim=1).amax(dim=1).masked_fill(~running, 0)
        tokens = logits.argmax(dim=1).masked_fill(~running, END)
        running = (tokens != END) & (max_lengths > len(steps))
        steps.append(tokens)
    rows = zip(torch.stack(steps, 1).tolist(), scores.tolist(), strict=True)
    return [Hypothesis([token for token in row if token != END], score) for row, score in rows]


@torch.inference_mode()
def beam_search(
    models: Sequence[tuple[Decoder, Tensor]],
    ctc_log_probs: LogProbs | None,
    *,
    beam: int,
    ctc_weight: float,
    max_length: int,
    token_bonus: float = 0.0,
) -> Hypothesis[int]:
    """Find one utterance's best tokens, at most `max_length` of them.

    `models` are decoders, each with its memory, (frames, width); their posteriors are averaged.
    A hypothesis scores (1 − λ) log P_attention + λ log P_CTC + `token_bonus` × its length, where
    λ is `ctc_weight`, or 0 without `ctc_log_probs`.
    """
    if not all(len(memory) for _, memory in models):
        return Hypothesis([], 0.0)
    scorers: dict[_DecoderScorer | PrefixScorer, float] = {}
    if ctc_log_probs is not None and ctc_weight:
        scorers[PrefixScorer(ctc_log_probs)] = ctc_weight
    scorers[_DecoderScorer(models)] = 1 - sum(scorers.values())
    hypotheses: list[list[int]] = [[]]
    ended: list[tuple[float, list[int]]] = []
    for length in range(max_length + 1):
        scores = np.sum([weight * scorer.scores() for scorer, weight in scorers.items()], axis=0)
        scores += token_bonus * length
        scores[:, END + 1 :] += token_bonus if length < max_length else -np.inf
        rows, tokens = best_cells(scores, beam)
        ended += [(scores[row, END], hypotheses[row]) for row in rows[tokens == END]]
        ended = sorted(ended, reverse=True)[:beam]

        # Growing can gain nothing but the bonus. Drop what cannot catch the best ended hypothesis,
        # and what a whole beam of ended ones has passed.
        to_gain = max(token_bonus, 0) * (max_length - length - 1)
        floor = ended[0][0] - to_gain if ended else -np.inf
        if len(ended) == beam:
            floor = max(floor, ended[-1][0])
        alive = (tokens != END) & (scores[rows, tokens] > floor)
        if not alive.any():
            break
        rows, tokens = rows[alive], tokens[alive]
        hypotheses = [
            [*hypotheses[row], int(token)] for row, token in zip(rows, tokens, strict=True)
        ]
        for scorer in scorers:
            scorer.extend(rows, tokens)
    score, best = ended[0] if ended else (-np.inf, [])
    return Hypothesis(best, float(score - token_bonus * len(best)))


class _DecoderScorer:
    """Follows the hypotheses as `PrefixScorer` does, with an ensemble of decoders."""

    def __init__(self, models: Sequence[tuple[Decoder, Tensor]]) -> None:
        self._decoders, self._device = [decoder for decoder, _ in models], models[0][1].device
        self._states = [
            decoder.start(memory[None], torch.tensor([len(memory)], device=self._device))
            for decoder, memory in models
        ]
        self._scores: LogProbs = np.zeros((1, END + 1))
        self.extend(np.array([0]), np.array([END]))

    def scores(self) -> LogProbs:
        return self._scores

    def extend(self, rows: NDArray[np.intp], tokens: NDArray[np.intp]) -> None:
        kept, latest = (torch.from_numpy(ids).to(self._device) for ids in (rows, tokens))
        log_probs = []
        for model, decoder in enumerate(self._decoders):
            logits, self._states[model] = decoder.step(latest, self._states[model].select(kept))
            log_probs.append(logits.float().log_softmax(dim=1).cpu().numpy())
        self._scores = self._scores[rows, tokens, None] + average_posteriors(log_probs)
