"""The n-gram model of a graph for which none is given."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.lm import kneser_ney
from pyspeech.lm.text import Text


def estimate(sentences: Iterable[Sequence[str]], order: int, arpa: Path) -> None:
    """Write a model of the sentences' words, with every n-gram up to `order`, as an ARPA file.

    For the words of a few hours of transcripts, one discount for each order is as good as three.
    """
    text = Text.of(sentences)
    if not text.counts():
        raise UserError(f"cannot estimate {arpa}: the transcripts hold no words")
    kneser_ney.estimate(text, order, modified=False).write(arpa)
