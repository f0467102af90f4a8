"""A recogniser's language model, from plain text and its training transcripts."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.lm.casing import usual_case
from pyspeech.lm.kneser_ney import check_settings, estimate
from pyspeech.lm.mix import best_weights, mix
from pyspeech.lm.model import NgramModel
from pyspeech.lm.perplexity import Perplexity
from pyspeech.lm.prune import prune
from pyspeech.lm.text import Normalise, Text
from pyspeech.lm.vocabulary import as_spelled_in, casing_of, is_mark, restricted

log = logging.getLogger(__name__)

_APOSTROPHE = re.compile("['’]")
_DASH = re.compile(r"[—–…]|--+|\.\.\.+")


def build_model(
    texts: Sequence[Path],
    train: Iterable[Sequence[str]],
    dev: Iterable[Sequence[str]],
    lexicon: Collection[str],
    *,
    order: int = 3,
    max_ngrams: int = 1_000_000,
    max_words: int = 200_000,
    max_unlisted_words: int = 0,
    cover_lexicon: bool = True,
    normalise: Normalise | None = None,
) -> NgramModel:
    """Mix a model of the `texts` with one of the `train` transcripts, and prune it.

    The `dev` transcripts choose the two weights, and nothing else. The words, up to `max_words`:

    1. those of `train`, which all stay;
    2. those of the texts, commonest first, that the `lexicon` has, and `max_unlisted_words` others;
    3. with `cover_lexicon`, the rest of the lexicon's.

    `normalise` is what the transcripts went through, if anything. The texts then go through it too.
    """
    check_settings(order, ())
    transcripts, held_out = Text.of(train), Text.of(dev)
    if not held_out.sentences:
        raise UserError("the dev set has no transcripts, which the language model's weights need")
    text = Text.read(texts, normalise=normalise or _split_at_dashes)
    text = _as_transcribed(text, transcripts, lexicon)
    if not text.counts():
        raise UserError(f"{texts[0]}: only punctuation; expected a sentence on each line")
    spoken = transcripts.words[2:]
    others = _ranked_words(text, spoken, lexicon, max_unlisted_words, cover_lexicon)
    vocabulary = list(dict.fromkeys([*spoken, *others]))[: max(max_words, len(spoken))]
    sources = [restricted(source, vocabulary) for source in (transcripts, text)]
    models = [estimate(source, order) for source in sources]
    weights = best_weights(models, held_out)
    log.info("At order %d, the transcripts weigh %.3f and the text %.3f", order, *weights)
    model = mix(models, weights)
    del models
    # Every 1-gram stays, even if the transcripts alone have more words than the limit.
    model = prune(model, max_ngrams=max(max_ngrams, model.sizes[0]), texts=sources)
    log.info("The model has %s; on dev, %s", model.describe(), Perplexity.of(model, held_out))
    return model


def _split_at_dashes(words: list[str]) -> list[str]:
    line, dashes = _DASH.subn(" ", " ".join(words))
    return line.split() if dashes else words


def _as_transcribed(text: Text, transcripts: Text, lexicon: Collection[str]) -> Text:
    """Give words the transcripts' case and apostrophe, and drop the punctuation around them."""
    counts = transcripts.counts()
    spoken = [word for word, _ in counts.most_common()]
    known = {word.casefold() for word in (*spoken, *lexicon)}
    cased = casing_of(spoken, lower_others=usual_case(text.words[2:]) == "upper")
    apostrophe = max("'’", key=lambda mark: sum(n for word, n in counts.items() if mark in word))

    def respell(word: str) -> str:
        if word.casefold() not in known and not is_mark(word):
            marks = "".join(each for each in word if unicodedata.category(each)[0] == "P")
            word = word.strip(marks)
        usual = cased(_APOSTROPHE.sub(apostrophe, word))
        return usual if usual in counts or cased(word) not in counts else cased(word)

    spellings = list(map(respell, text.words[2:]))
    kept = np.array([True, True, *map(bool, spellings)])
    ids = (kept.cumsum() - 1).astype(np.int32)[text.ids[kept[text.ids]]]
    words = [word for word, stays in zip(text.words, kept, strict=True) if stays]
    return Text(words, ids).respelled(filter(None, spellings))


def _ranked_words(
    text: Text, spoken: Sequence[str], lexicon: Collection[str], max_unlisted: int, cover: bool
) -> list[str]:
    written = [word for word, _ in text.counts().most_common()]
    listed = as_spelled_in(dict.fromkeys([*spoken, *written]), lexicon)
    usable = {*spoken, *listed}
    usable.update([word for word in written if word not in usable][:max_unlisted])
    # Where not all of the lexicon fits, its shorter words are the likelier.
    return [*filter(usable.__contains__, written), *(sorted(listed, key=len) if cover else ())]
