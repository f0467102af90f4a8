"""A causal language model from Hugging Face, which scores many texts that begin alike."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from pyspeech.errors import UserError
from pyspeech.pretrained import causal_lm

# The most tokens in one pass, unless a single sentence has more.
_TREE_TOKENS = 512
# The output layer's rows are normalised so many at a time.
_ROWS = 64


class NeuralLm:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._tokenizer, model = causal_lm.load(folder, str(folder))
        self._model, self._device = model.to(device).eval(), device
        marks = (self._tokenizer.bos_token_id, self._tokenizer.eos_token_id)
        if marks == (None, None):
            raise UserError(f"{folder}: the tokenizer has no token to begin a text; use another")
        self._start = next(mark for mark in marks if mark is not None)
        self._context: int = getattr(model.config, "max_position_embeddings", None) or 1024
        self._tree_tokens = min(_TREE_TOKENS, self._context) if self._reads_trees() else 0

    def costs(self, texts: Sequence[str]) -> np.ndarray:
        """The negated natural log probability that a text begins with each of these.

        One that is longer than the model's context is scored in pieces.
        """
        encoded = self._tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        size = self._context
        pieces = [[tuple(ids[n : n + size]) for n in range(0, len(ids), size)] for ids in encoded]
        found: dict[tuple[int, ...], float] = {}
        for group in self._groups(sorted({piece for each in pieces for piece in each})):
            found.update(zip(group, self._tree_costs(group), strict=True))
        return np.array([sum(found[piece] for piece in each) for each in pieces], float)

    def _groups(self, sequences: list[tuple[int, ...]]) -> Iterator[list[tuple[int, ...]]]:
        """Runs of sorted sequences whose tree of prefixes fits one pass, or has no branch."""
        group, tokens = list[tuple[int, ...]](), 0
        for sequence in sequences:
            # The last token is predicted, and never read.
            read, before = sequence[:-1], group[-1][:-1] if group else ()
            pairs = enumerate(zip(read, before, strict=False))
            shared = next((n for n, (a, b) in pairs if a != b), min(len(read), len(before)))
            branches = shared < min(len(read), tokens)
            if branches and tokens + len(read) - shared >= self._tree_tokens:
                yield group
                group, tokens, shared = [], 0, 0
            group.append(sequence)
            tokens += len(read) - shared
        if group:
            yield group

    @torch.inference_mode()
    def _tree_costs(self, sequences: Sequence[tuple[int, ...]]) -> list[float]:
        """Score sequences in one pass over their prefix tree: a token attends to its ancestors."""
        nodes: dict[tuple[int, int], int] = {}
        tokens, parents, paths = [self._start], [0], []
        for sequence in sequences:
            path = [0]
            for token in sequence[:-1]:
                if (path[-1], token) not in nodes:
                    nodes[path[-1], token] = len(tokens)
                    tokens.append(token)
                    parents.append(path[-1])
                path.append(nodes[path[-1], token])
            paths.append(path)
        inputs = {"input_ids": torch.tensor([tokens])}
        if parents[1:] != list(range(len(tokens) - 1)):
            sees = np.eye(len(tokens), dtype=bool)
            for node, parent in enumerate(parents):
                sees[node] |= sees[parent]
            mask = np.where(sees, 0, np.finfo(np.float32).min).astype(np.float32)
            inputs["attention_mask"] = torch.from_numpy(mask)[None, None]
            inputs["position_ids"] = torch.from_numpy(sees.sum(axis=1) - 1)[None]
        inputs = {name: tensor.to(self._device) for name, tensor in inputs.items()}
        logits = self._model(**inputs, use_cache=False).logits[0]
        totals = torch.cat([rows.logsumexp(dim=1) for rows in logits.split(_ROWS)])
        places = np.stack([np.concatenate(paths), np.concatenate(sequences)])
        rows, columns = torch.from_numpy(places).to(self._device)
        costs = (totals[rows] - logits[rows, columns]).double().cpu().numpy()
        return list(np.add.reduceat(costs, np.cumsum([0, *map(len, paths[:-1])])))

    def _reads_trees(self) -> bool:
        """Recurrent models, and those that bias attention by distance, take one text at a time."""
        sequences = [(1, 2, 3, 4), (1, 5, 6, 7), (2, 1, 3, 5)]
        alone = [self._tree_costs([sequence])[0] for sequence in sequences]
        try:
            return bool(np.allclose(self._tree_costs(sequences), alone, rtol=0, atol=1e-3))
        except (RuntimeError, TypeError, ValueError, IndexError):
            return False
