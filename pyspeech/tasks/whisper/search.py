"""Greedy search with Whisper's decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from transformers import DynamicCache, EncoderDecoderCache

from pyspeech.search.hypothesis import Hypothesis
from pyspeech.tasks.whisper.markers import Markers
from pyspeech.tasks.whisper.model import WhisperModel
from pyspeech.tasks.whisper.padding import Memory
from pyspeech.tasks.whisper.settings import WINDOW_STATES

# A decoder is stuck once it has given the same tokens so many times running, and so many in all.
_LOOP_REPEATS, _LOOP_TOKENS = 5, 48


@dataclass(frozen=True)
class Usage:
    """How a model is run."""

    padding_states: int
    suppressed: Sequence[int] = ()
    suppressed_first: Sequence[int] = ()

    @classmethod
    def published(cls, markers: Markers) -> Self:
        """As Transformers runs it. A fine-tuned model needs none of this: it may give any text."""
        return cls(WINDOW_STATES, markers.suppressed, markers.suppressed_first)


def detect_languages(model: WhisperModel, markers: Markers, memory: Memory) -> list[str]:
    """Each utterance's likeliest language."""
    start = torch.full((len(memory.states), 1), markers.start, device=model.device)
    logits = model.output(model.decode(start, memory)[:, 0])
    codes = list(markers.languages)
    return [codes[n] for n in logits[:, list(markers.languages.values())].argmax(1).tolist()]


def greedy(
    model: WhisperModel,
    markers: Markers,
    memory: Memory,
    prompts: Sequence[list[int]],
    usage: Usage,
) -> list[Hypothesis[int]]:
    """The tokens of text that follow each utterance's prompt."""
    cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
    found: list[list[int]] = [[] for _ in prompts]
    scores = [0.0] * len(prompts)
    rows, latest = list(range(len(prompts))), torch.tensor(prompts, device=model.device)
    for step in range(markers.most_tokens):
        logits = model.output(model.decode(latest, memory, cache)[:, -1]).float()
        logits[:, [*usage.suppressed, *(() if step else usage.suppressed_first)]] = -torch.inf
        log_probs, tokens = logits[:, : markers.end + 1].log_softmax(1).max(1)
        running = []
        for place, (token, score) in enumerate(
            zip(tokens.tolist(), log_probs.tolist(), strict=True)
        ):
            scores[rows[place]] += score
            if token != markers.end:
                (own := found[rows[place]]).append(token)
                if repeated := looping_tokens(own):
                    del own[-repeated:]
                else:
                    running.append(place)
        if not running:
            break
        if len(running) < len(rows):
            kept = torch.tensor(running, device=model.device)
            cache.batch_select_indices(kept)
            rows, tokens, memory = [rows[n] for n in running], tokens[kept], memory.select(kept)
        latest = tokens[:, None]
    return list(map(Hypothesis, found, scores))


def looping_tokens(tokens: list[int]) -> int:
    """If the tokens end in a loop, how many of them repeat its first round. Otherwise 0."""
    for period in range(1, len(tokens) // _LOOP_REPEATS + 1):
        rounds = max(_LOOP_REPEATS, -(-_LOOP_TOKENS // period))
        if tokens[-period * rounds :] == tokens[-period:] * rounds:
            return period * (rounds - 1)
    return 0
