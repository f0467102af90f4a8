"""The decoding graph: HMM states or CTC tokens in, words out, weighted by an n-gram model.

The construction follows Mohri, Pereira and Riley's weighted transducers. Contexts stay inside
words, so the lexicon spells words directly in tied states, and one composition makes the graph.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from math import log
from pathlib import Path

import kaldifst

from pyspeech import atomic
from pyspeech.errors import UserError, some
from pyspeech.graphs.arpa import END, NEVER, START, Model, Ngram
from pyspeech.graphs.ctc import with_blanks
from pyspeech.graphs.fst import Arc, Fst
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States

GRAPH_FILE = "HCLG.fst"
WORDS_FILE = "words.txt"
EPSILON = "<eps>"
BACKOFF = "#0"

_log = logging.getLogger(__name__)

# A word in HMM states or in tokens.
Spelling = tuple[int, ...]
Spellings = Mapping[str, Sequence[Spelling]]

# The lexicon transducer's states on either side of a word.
_AFTER, _BEFORE = 0, 1


def build_graph(lexicon: Lexicon, states: States, arpa: Path, folder: Path) -> None:
    """Write HCLG.fst, whose input label is the state plus one, and its words.txt into `folder`."""
    model = Model.read(arpa)
    spellings = _spell(model.words - {EPSILON, BACKOFF}, lexicon, states, arpa)
    labels = _number(spellings)
    mark = states.count + 1
    arcs = [(_AFTER, mark, 0, 0.0, _BEFORE), (_BEFORE, mark, labels[BACKOFF], 0.0, _BEFORE)]
    fresh = count(2)
    arcs += _chain(_AFTER, [state + 1 for state in states.silence], 0, _BEFORE, fresh)
    arcs += _word_arcs(spellings, labels, mark, fresh)
    graph = _compose(Fst.of_arcs(arcs, {_BEFORE: 0.0}), _grammar_fst(model, labels), mark, arpa)
    for word, variants in spellings.items():
        if variants == [states.silence]:
            graph.arcs["output"][graph.arcs["output"] == labels[word]] = 0
    _write(graph.with_self_loops(), labels, folder)


def build_ctc_graph(
    spell: Callable[[set[str]], Spellings],
    tokens: int,
    separator: int | None,
    arpa: Path,
    folder: Path,
) -> None:
    """Write the same files for a CTC model of so many tokens, of which the first is the blank.

    An input label is the token plus one. `spell` gives the tokens of those words that it can.
    """
    model = Model.read(arpa)
    spellings = _spell_in_tokens(model.words - {EPSILON, BACKOFF}, spell, arpa)
    labels = _number(spellings)
    mark = tokens + 1
    start = 2  # Like the state after a word, but no separator follows.
    arcs = [(state, mark, labels[BACKOFF], 0.0, state) for state in (start, _AFTER)]
    arcs.append((start, 0, 0, 0.0, _BEFORE))
    arcs.append((_AFTER, 0 if separator is None else separator + 1, 0, 0.0, _BEFORE))
    arcs += _word_arcs(spellings, labels, mark, count(3))
    lexicon = replace(Fst.of_arcs(arcs, {start: 0.0, _AFTER: 0.0}), start=start)
    graph = _compose(lexicon, _grammar_fst(model, labels), mark, arpa)
    _write(with_blanks(graph).with_self_loops(), labels, folder)


def _spell(
    words: set[str], lexicon: Lexicon, states: States, arpa: Path
) -> dict[str, list[Spelling]]:
    """Spell the words that can be, and report the others."""
    found = lexicon.for_words(words)
    spellings = {
        word: list(dict.fromkeys(map(states.of_word, usable)))
        for word, variants in found.pronunciations.items()
        if (usable := list(filter(states.covers, variants)))
    }
    lost = sorted(word for word in words - spellings.keys() if word.lower() != "<unk>")
    if not spellings:
        raise UserError(
            f"{arpa}: none of its words ({some(sorted(words))}) has a pronunciation in the "
            "model's phones; give a lexicon and a language model that belong together"
        )
    if absent := [word for word in lost if word not in found]:
        _log.warning(
            f"{arpa}: left out {len(absent)} of {len(words)} words "
            f"that the lexicon lacks: {some(absent)}"
        )
    if untrained := [word for word in lost if word in found]:
        phones = [phone for phone in found.for_words(untrained).phones if phone not in states.trees]
        _log.warning(
            f"{arpa}: left out {len(untrained)} of {len(words)} words "
            f"with phones that training never saw ({some(phones)}): {some(untrained)}"
        )
    return spellings


def _spell_in_tokens(
    words: set[str], spell: Callable[[set[str]], Spellings], arpa: Path
) -> Spellings:
    spellings = spell(words)
    if not spellings:
        raise UserError(
            f"{arpa}: none of its words ({some(sorted(words))}) can be spelled in the model's "
            "tokens; give a language model in the script and case of the training transcripts"
        )
    if lost := sorted(word for word in words - spellings.keys() if word.lower() != "<unk>"):
        _log.warning(
            f"{arpa}: left out {len(lost)} of {len(words)} words "
            f"that the model's tokens cannot spell: {some(lost)}"
        )
    return spellings


def _number(words: Iterable[str]) -> dict[str, int]:
    return {word: label for label, word in enumerate([EPSILON, *sorted(words), BACKOFF])}


def _word_arcs(
    spellings: Spellings, labels: Mapping[str, int], mark: int, fresh: Iterator[int]
) -> Iterator[Arc]:
    """Make the lexicon's path for each spelling.

    Input labels above `mark` are disambiguation symbols. They set apart the spellings that equal
    or begin another, without which the graph could not be determinised.
    """
    entries = sorted((spelling, word) for word in spellings for spelling in spellings[word])
    marks: Counter[Spelling] = Counter()
    for (spelling, word), (following, _) in zip(entries, [*entries[1:], ((), "")], strict=True):
        inputs = [unit + 1 for unit in spelling]
        # Sorting puts a spelling just before those that it begins.
        if spelling in marks or following[: len(spelling)] == spelling:
            marks[spelling] += 1
            inputs.append(mark + marks[spelling])
        yield from _chain(_BEFORE, inputs, labels[word], _AFTER, fresh)


def _chain(
    source: int, inputs: Sequence[int], output: int, target: int, fresh: Iterator[int]
) -> Iterator[Arc]:
    path = [source, *(next(fresh) for _ in inputs[1:]), target]
    for step, label in enumerate(inputs):
        yield path[step], label, 0 if step else output, 0.0, path[step + 1]


def _grammar_fst(model: Model, labels: Mapping[str, int]) -> Fst:
    """Accept sentences of the labelled words, with a state per history and arcs that back off."""
    ngrams = {
        ngram: probability
        for ngram, probability in model.probabilities.items()
        if probability > NEVER and (ngram[-1] in labels or ngram[-1] == END)
    }
    histories = dict.fromkeys([(START,), (), *(ngram[:-1] for ngram in ngrams)])
    ids = {history: state for state, history in enumerate(histories)}
    backoffs = {ngram: b for ngram, b in model.backoffs.items() if len(ngram) < model.order}

    def arc(source: Ngram, read: int, write: int, probability: float, target: Ngram) -> Arc:
        while target not in ids:  # No n-gram continues this history, so it backs off at once.
            probability += backoffs.get(target, 0.0)
            target = target[1:]
        return ids[source], read, write, -log(10) * probability, ids[target]

    arcs = [
        arc(ngram[:-1], labels[ngram[-1]], labels[ngram[-1]], probability, ngram)
        for ngram, probability in ngrams.items()
        if ngram[-1] not in (END, EPSILON, BACKOFF)
    ]
    arcs += [
        arc(history, labels[BACKOFF], 0, backoff, history[1:])
        for history in histories
        if history and (backoff := backoffs.get(history, 0.0)) > NEVER
    ]
    finals = {ids[ngram[:-1]]: -log(10) * p for ngram, p in ngrams.items() if ngram[-1] == END}
    return Fst.of_arcs(arcs, finals)


def _compose(lexicon: Fst, grammar: Fst, mark: int, arpa: Path) -> Fst:
    """Compose, determinise and minimise, then erase the input labels from `mark` up."""
    left, right = (kaldifst.StdVectorFst(fst.to_openfst()) for fst in (lexicon, grammar))
    kaldifst.arcsort(left, "olabel")
    kaldifst.arcsort(right, "ilabel")
    graph = kaldifst.compose(left, right)
    # In the log semiring a shared prefix carries all its words' probability, which prunes best.
    kaldifst.determinize_star(graph, use_log=True)
    kaldifst.minimize_encoded(graph)
    result = Fst.of_openfst(graph)
    if result.start < 0:
        raise UserError(f"{arpa}: the model allows no sentence made of the lexicon's words")
    result.arcs["input"][result.arcs["input"] >= mark] = 0
    return result


def _write(graph: Fst, labels: Mapping[str, int], folder: Path) -> None:
    graph.write(folder / GRAPH_FILE)
    atomic.write_text(folder / WORDS_FILE, "".join(f"{w} {n}\n" for w, n in labels.items()))
