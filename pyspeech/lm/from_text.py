"""A recogniser's language models, from plain text and its training transcripts."""

import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.lm.kneser_ney import check_settings, estimate
from pyspeech.lm.mix import best_weights, mix
from pyspeech.lm.model import NgramModel
from pyspeech.lm.perplexity import Perplexity
from pyspeech.lm.prune import prune
from pyspeech.lm.text import Text
from pyspeech.lm.vocabulary import as_spelled_in, casing_of, restricted

log = logging.getLogger(__name__)


def build_models(
    texts: Sequence[Path],
    train: Iterable[Sequence[str]],
    dev: Iterable[Sequence[str]],
    lexicon: Collection[str],
    first_pass: Path,
    rescoring: Path | None = None,
    *,
    order: int = 3,
    max_ngrams: int = 1_000_000,
    rescoring_order: int = 4,
    max_words: int = 200_000,
    new_word_count: int | None = None,
) -> list[str]:
    """Write a pruned ARPA model and perhaps an unpruned one, and give the words that both have.

    Each mixes a model of the `texts`, if there are any, with one of the `train` transcripts. The
    `dev` transcripts choose the two weights, and nothing else. The words are, up to `max_words`:

    1. those of `train`, which all stay;
    2. those of the texts, commonest first, that the `lexicon` has, or that occur `new_word_count`
       times. Set that if words can be pronounced without the lexicon; with none it is 1;
    3. the rest of the lexicon's.
    """
    for each in (order, rescoring_order):
        check_settings(each, ())
    transcripts, held_out = Text.of(train), Text.of(dev)
    if not held_out.sentences:
        raise UserError("the dev set has no transcripts, which the language model's weights need")
    sources = [transcripts]
    if texts:
        text = Text.read(texts)
        sources.append(text.respelled(map(casing_of(transcripts.words), text.words[2:])))
    if new_word_count is None and not lexicon:
        new_word_count = 1
    # Pruning keeps every 1-gram, so words must leave room for longer n-grams.
    vocabulary = _choose_words(sources, lexicon, min(max_words, max_ngrams // 2), new_word_count)
    sources = [restricted(source, vocabulary) for source in sources]

    def write(model: NgramModel, path: Path) -> None:
        model.write(path)
        log.info("%s: %s; on dev, %s", path, model.describe(), Perplexity.of(model, held_out))

    write(prune(_mixed(sources, order, held_out), max_ngrams=max_ngrams, texts=sources), first_pass)
    if rescoring:
        write(_mixed(sources, rescoring_order, held_out), rescoring)
    return sorted(vocabulary)


def _choose_words(
    sources: Sequence[Text], lexicon: Collection[str], limit: int, new_word_count: int | None
) -> list[str]:
    spoken, counts = sources[0].words[2:], sources[-1].counts()
    listed = as_spelled_in(dict.fromkeys([*spoken, *counts]), lexicon)
    pronounced = set(listed)
    written = [
        word
        for word, count in counts.most_common()
        if word in pronounced or (new_word_count is not None and count >= new_word_count)
    ]
    # Where not all of the lexicon fits, its shorter words are the likelier.
    ranked = dict.fromkeys([*spoken, *written, *sorted(listed, key=len)])
    return list(ranked)[: max(limit, len(spoken))]


def _mixed(sources: Sequence[Text], order: int, dev: Text) -> NgramModel:
    models = [estimate(source, order) for source in sources]
    if len(models) == 1:
        return models[0]
    weights = best_weights(models, dev)
    log.info("At order %d, the transcripts weigh %.3f and the text %.3f", order, *weights)
    return mix(models, weights)
