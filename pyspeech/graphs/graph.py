"""The decoding graph: HMM states in, words out, weighted by an n-gram model.

The construction follows Mohri, Pereira and Riley's weighted transducers. Contexts stay inside
words, so the lexicon spells words directly in tied states, and one composition makes the graph.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from math import log
from pathlib import Path

import kaldifst

from pyspeech import atomic
from pyspeech.errors import UserError, some
from pyspeech.graphs.arpa import END, NEVER, START, Model, Ngram
from pyspeech.graphs.fst import Arc, Fst
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States

GRAPH_FILE = "HCLG.fst"
WORDS_FILE = "words.txt"
EPSILON = "<eps>"
BACKOFF = "#0"

_log = logging.getLogger(__name__)

# A pronunciation in HMM states.
Spelling = tuple[int, ...]


def build_graph(lexicon: Lexicon, states: States, arpa: Path, folder: Path) -> None:
    """Write HCLG.fst, whose input label is the state plus one, and its words.txt into `folder`."""
    model = Model.read(arpa)
    spellings = _spell(model.words - {EPSILON, BACKOFF}, lexicon, states, arpa)
    labels = {word: label for label, word in enumerate([EPSILON, *spellings, BACKOFF])}
    graph = _compose(
        _lexicon_fst(spellings, states.silence, labels, first_mark=states.count + 1),
        _grammar_fst(model, labels),
    )
    if graph.start < 0:
        raise UserError(f"{arpa}: the model allows no sentence made of the lexicon's words")
    graph.arcs["input"][graph.arcs["input"] > states.count] = 0
    for word, variants in spellings.items():
        if variants == [states.silence]:
            graph.arcs["output"][graph.arcs["output"] == labels[word]] = 0
    graph.with_self_loops().write(folder / GRAPH_FILE)
    atomic.write_text(folder / WORDS_FILE, "".join(f"{w} {n}\n" for w, n in labels.items()))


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


def _lexicon_fst(
    spellings: Mapping[str, Sequence[Spelling]],
    silence: Spelling,
    labels: Mapping[str, int],
    first_mark: int,
) -> Fst:
    """Map states to words: from state 0 a silence or none leads to 1, and from there a word to 0.

    Input labels from `first_mark` up are disambiguation symbols. They set apart the spellings that
    equal or begin another, without which the graph could not be determinised.
    """
    arcs: list[Arc] = [(0, first_mark, 0, 0.0, 1), (1, first_mark, labels[BACKOFF], 0.0, 1)]
    fresh = count(2)

    def add_chain(source: int, inputs: list[int], output: int, target: int) -> None:
        path = [source, *(next(fresh) for _ in inputs[1:]), target]
        for step, label in enumerate(inputs):
            arcs.append((path[step], label, 0 if step else output, 0.0, path[step + 1]))

    add_chain(0, [state + 1 for state in silence], 0, 1)
    entries = sorted((spelling, word) for word in spellings for spelling in spellings[word])
    marks: Counter[Spelling] = Counter()
    for (spelling, word), (following, _) in zip(entries, [*entries[1:], ((), "")], strict=True):
        inputs = [state + 1 for state in spelling]
        # Sorting puts a spelling just before those that it begins.
        if spelling in marks or following[: len(spelling)] == spelling:
            marks[spelling] += 1
            inputs.append(first_mark + marks[spelling])
        add_chain(1, inputs, labels[word], 0)
    return Fst.of_arcs(arcs, {1: 0.0})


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


def _compose(lexicon: Fst, grammar: Fst) -> Fst:
    """Compose, determinise and minimise."""
    left, right = (kaldifst.StdVectorFst(fst.to_openfst()) for fst in (lexicon, grammar))
    kaldifst.arcsort(left, "olabel")
    kaldifst.arcsort(right, "ilabel")
    graph = kaldifst.compose(left, right)
    # In the log semiring a shared prefix carries all its words' probability, which prunes best.
    kaldifst.determinize_star(graph, use_log=True)
    kaldifst.minimize_encoded(graph)
    return Fst.of_openfst(graph)
