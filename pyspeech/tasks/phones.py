"""The lexicon behind phone tokens. Without one, the transcripts are phones already."""

from pathlib import Path

from pyspeech.graphs.lexicon import Lexicon
from pyspeech.tasks.experiment import LOCAL
from pyspeech.tokens.settings import TokenSettings


def lexicon_file(tokens: TokenSettings) -> Path | None:
    local = LOCAL / "lexicon.txt"
    return tokens.lexicon or (local if tokens.kind == "phones" and local.exists() else None)


def read_lexicon(tokens: TokenSettings) -> Lexicon | None:
    path = lexicon_file(tokens)
    return Lexicon.read(path, strip_stress=tokens.strip_stress) if path else None
