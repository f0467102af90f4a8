"""Stage 2 of the tasks that have tokens: their vocabulary, and each set's transcripts in it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pyspeech.graphs import kaldi_lang
from pyspeech.storage import stamps
from pyspeech.tasks.base import labels
from pyspeech.tokens.settings import TokenSettings
from pyspeech.tokens.vocabulary import Vocabulary


def lexicon_file(tokens: TokenSettings, local: Path) -> Path | None:
    """The lexicon behind phone tokens. Without one, the transcripts are phones already."""
    usual = local / "lexicon.txt"
    return tokens.lexicon or (usual if tokens.kind == "phones" and usual.exists() else None)


def fingerprint(tokens: TokenSettings, local: Path) -> dict[str, str]:
    """Of what a vocabulary is made from, apart from its settings and the transcripts."""
    path = lexicon_file(tokens, local)
    return {"lexicon": stamps.digest_files(kaldi_lang.lexicon_files(path) if path else [])}


def learn_vocabulary(
    tokens: TokenSettings, sentences: Iterable[Sequence[str]], local: Path
) -> Vocabulary:
    path = lexicon_file(tokens, local)
    lexicon = kaldi_lang.read_lexicon(path, strip_stress=tokens.strip_stress) if path else None
    return Vocabulary.learn(tokens, sentences, lexicon)


def write_labels(vocabulary: Vocabulary, text: Mapping[str, Sequence[str]], folder: Path) -> None:
    """An utterance with a word that the lexicon lacks is left out."""
    encoded = ((key, vocabulary.encode(words)) for key, words in text.items())
    known = ((key, ids) for key, ids in encoded if ids is not None)
    labels.write_tokens(folder, known, vocabulary.size)
