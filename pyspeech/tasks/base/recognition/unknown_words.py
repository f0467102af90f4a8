"""The share of a set's words that a recogniser has no way to give."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

from pyspeech.experiment.system import Result
from pyspeech.scoring import wer
from pyspeech.tasks.base.recognition.scoring import Scorer


def with_unknown_words(
    result: Result,
    scorer: Scorer,
    references: wer.Transcripts,
    known_words: Callable[[set[str]], Collection[str] | None],
) -> Result:
    """Add the out-of-vocabulary rate, of the words as they are scored.

    `known_words` gives at least those of some words that the model can, or None if it cannot tell.
    """
    typed = {word for words in references.values() for word in wer.scored_words(words)}
    counts = Counter(word for words in references.values() for word in scorer.mapped(words))
    if scorer.unit == "phones" or not counts:
        return result
    if (known := known_words({*typed, *counts, *scorer.renamed})) is None:
        return result
    given = set(scorer.mapped(list(known)))
    unknown = sum(count for word, count in counts.items() if word not in given)
    rate = 100 * unknown / counts.total()
    line = f"%OOV {rate:.2f} [ {unknown} / {counts.total()} words are unknown to the model ]"
    return replace(
        result, metrics={**result.metrics, "oov_rate": rate}, text=f"{result.text}\n{line}"
    )
