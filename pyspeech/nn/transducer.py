"""A transducer's stateless predictor and joiner (Ghodsi et al., 2020), and its loss.

It is the monotonic transducer of Tripathi et al. (2019): each frame gives a blank or one token.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.decoders.settings import TransducerSettings
from pyspeech.nn.layers import Dropout

BLANK = 0


class Transducer(nn.Module):
    def __init__(self, memory_width: int, tokens: int, settings: TransducerSettings) -> None:
        super().__init__()
        self.project = nn.Linear(memory_width, settings.width)
        self.embeddings = nn.ModuleList()
        """A table for each place in the context, oldest first."""
        for _ in range(settings.context):
            self.embeddings.append(table := nn.Embedding(tokens, settings.width))
            nn.init.normal_(table.weight, std=0.1)  # At 1, the context would drown the speech.
        self.dropout = Dropout(settings.dropout)
        self.output = nn.Linear(settings.width, tokens)

    def predict(self, contexts: Tensor) -> Tensor:
        """The last tokens, (..., context), to (..., width). Blanks precede the first token."""
        places = zip(self.embeddings, contexts.unbind(-1), strict=True)
        prediction: Tensor = self.dropout(torch.stack([table(x) for table, x in places]).sum(0))
        return prediction

    def join(self, joiner_input: Tensor, prediction: Tensor) -> Tensor:
        """Projected frames and predictions, each (..., width), to logits, (..., tokens)."""
        logits: Tensor = self.output((joiner_input + prediction).tanh())
        return logits

    def forward(self, memory: Tensor, tokens: Tensor) -> Tensor:
        """The log probabilities at each frame, after each prefix of the tokens.

        (batch, frames, width) and (batch, length) to (batch, frames, length + 1, tokens).
        """
        context = len(self.embeddings)
        contexts = F.pad(tokens, (context, 0), value=BLANK).unfold(1, context, 1)
        logits = self.join(self.project(memory)[:, :, None], self.predict(contexts)[:, None])
        return logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))


def transducer_loss(log_probs: Tensor, tokens: Tensor, frames: Tensor, counts: Tensor) -> Tensor:
    """Each utterance's negative log probability, summed over the alignments of its tokens.

    `log_probs` are as `Transducer` gives them, and `tokens` (batch, length) are padded with any
    valid token. `frames` and `counts` are the lengths; an utterance needs a frame for each token.
    """
    batch, length, device = len(tokens), tokens.shape[1], tokens.device
    # A path's state is its number of blanks and of tokens so far, whose sum is its next frame.
    blanks = torch.arange(log_probs.shape[1] + 1, device=device)
    prefixes = torch.arange(length + 1, device=device)[:, None]
    next_frames = (prefixes + blanks).clamp(max=log_probs.shape[1] - 1).expand(batch, -1, -1)
    choices = torch.stack([torch.zeros_like(tokens), tokens], -1)
    choices = F.pad(choices, (0, 0, 0, 1), value=BLANK)[:, None]
    chosen = log_probs.gather(3, choices.expand(-1, log_probs.shape[1], -1, -1))
    # Each is (batch, length + 1, frames + 1). In float32, long utterances' gradients would drift.
    blank, token = (x.transpose(1, 2).gather(2, next_frames) for x in chosen.double().unbind(-1))

    # With the blanks' running sum taken out, a prefix's forward scores are one cumulative sum.
    waited = (blank.cumsum(2) - blank).unbind(1)
    forward = [waited[0]]
    for wait, emit in zip(waited[1:], token.unbind(1)[:-1], strict=True):
        forward.append(wait + (forward[-1] + emit - wait).logcumsumexp(1))
    ends = torch.stack(forward, 1)[torch.arange(batch, device=device), counts, frames - counts]
    return -ends.to(log_probs.dtype)
