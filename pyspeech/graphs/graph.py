"""The decoding graph: HMM states or CTC tokens in, words out, weighted by an n-gram model.

Each n-gram history has two states: `after` the word that led to it, and `before` the next word.
Triphone contexts are word-internal, so each word expands directly to a sequence of tied states.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError, some
from pyspeech.graphs.ctc import with_blanks
from pyspeech.graphs.fst import Builder, Fst
from pyspeech.graphs.grammar import Grammar, NgramGrammar
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States
from pyspeech.graphs.word_paths import Spelling, add_words
from pyspeech.graphs.word_table import WORDS_FILE as WORDS_FILE
from pyspeech.lm.model import NgramModel
from pyspeech.storage import atomic

GRAPH_FILE = "HCLG.fst"
EPSILON = "<eps>"
BACKOFF = "#0"

log = logging.getLogger(__name__)

Spellings = Mapping[str, Mapping[Spelling, float]]
"""The cost of each spelling of each word."""
Speller = Callable[[set[str]], Mapping[str, Sequence[Spelling]]]


def build_graph(lexicon: Lexicon, states: States, model: Grammar | Path, folder: Path) -> None:
    """Write HCLG.fst, whose input label is the state plus one, and its words.txt into `folder`.

    A path as `model` is that of an ARPA file.
    """
    grammar, spellings = _read_grammar(
        model, lambda words, source: _spell(words, lexicon, states, source)
    )
    builder, before, after = _lay_out(grammar, spellings)
    builder.add_arcs(after, before)
    pause = [after, *(builder.add_states(len(after)) for _ in states.silence[1:]), before]
    for state, (sources, targets) in zip(states.silence, pairwise(pause), strict=True):
        builder.add_arcs(sources, targets, input=state + 1)
    graph = builder.finish(after[grammar.start], before, grammar.finals)
    for word, label in _number(spellings).items():
        if [*spellings[word]] == [states.silence]:
            graph.arcs["output"][graph.arcs["output"] == label] = 0
    _write(graph.with_self_loops(), spellings, folder)


def build_ctc_graph(
    spell: Speller, separator: int | None, model: Grammar | Path, folder: Path
) -> None:
    """Write the same files for a CTC model, whose first token is the blank.

    An input label is the token plus one. `spell` gives the tokens of those words that it can.
    """
    grammar, spellings = _read_grammar(
        model, lambda words, source: _spell_in_tokens(words, spell, source)
    )
    builder, before, after = _lay_out(grammar, spellings)
    builder.add_arcs(after, before, input=0 if separator is None else separator + 1)
    start = builder.add_states(1)  # Like the state after a word, but no separator follows.
    builder.add_arcs(start, before[[grammar.start]])
    finals = _finals_by_backing_off(grammar)
    graph = builder.finish(
        start[0], np.append(after, start), np.append(finals, finals[grammar.start])
    )
    _write(with_blanks(graph).with_self_loops(), spellings, folder)


def _read_grammar(
    model: Grammar | Path, spell: Callable[[set[str], Path], Spellings]
) -> tuple[Fst, Spellings]:
    if isinstance(model, Path):
        model = NgramGrammar(model, NgramModel.read(model))
    spellings = spell(model.words - {EPSILON, BACKOFF}, model.source)
    grammar = model.acceptor(_number(spellings))
    if grammar is None:
        raise UserError(f"{model.source}: the model allows no sentence made of the lexicon's words")
    return grammar, spellings


def _lay_out(grammar: Fst, spellings: Spellings) -> tuple[Builder, np.ndarray, np.ndarray]:
    """Begin a graph with words and back-offs, and give its states before and after words."""
    builder = Builder()
    before, after = (builder.add_states(len(grammar.finals)) for _ in range(2))
    sources, backoffs = _backoffs(grammar)
    builder.add_arcs(before[sources], before[backoffs["target"]], cost=backoffs["cost"])
    by_label = {label: spellings[word] for word, label in _number(spellings).items()}
    add_words(builder, grammar, by_label, before, after)
    return builder, before, after


def _backoffs(grammar: Fst) -> tuple[np.ndarray, np.ndarray]:
    chosen = grammar.arcs["input"] == 0
    return grammar.sources[chosen], grammar.arcs[chosen]


def _finals_by_backing_off(grammar: Fst) -> np.ndarray:
    """The least cost of ending a sentence at each history, there or at a shorter one."""
    finals, (sources, backoffs) = grammar.finals.copy(), _backoffs(grammar)
    while True:
        costs = backoffs["cost"] + finals[backoffs["target"]]
        cheaper = costs < finals[sources]
        if not cheaper.any():
            return finals
        finals[sources[cheaper]] = costs[cheaper]


def _spell(words: set[str], lexicon: Lexicon, states: States, source: Path) -> Spellings:
    """Expand words to their state sequences, and report those that cannot be expanded."""
    found = lexicon.for_words(words)
    spellings: dict[str, dict[Spelling, float]] = {}
    for word, variants in found.pronunciations.items():
        for variant in filter(states.covers, variants):
            costs, spelling = spellings.setdefault(word, {}), states.of_word(variant)
            costs[spelling] = min(found.cost(word, variant), costs.get(spelling, np.inf))
    lost = sorted(word for word in words - spellings.keys() if word.lower() != "<unk>")
    if not spellings:
        raise UserError(
            f"{source}: none of its words ({some(sorted(words))}) has a pronunciation in the "
            "model's phones; give a lexicon and a language model that belong together"
        )
    if absent := [word for word in lost if word not in found]:
        log.warning(
            f"{source}: left out {len(absent)} of {len(words)} words "
            f"that the lexicon lacks: {some(absent)}"
        )
    if untrained := [word for word in lost if word in found]:
        phones = [phone for phone in found.for_words(untrained).phones if phone not in states.trees]
        log.warning(
            f"{source}: left out {len(untrained)} of {len(words)} words "
            f"with phones that training never saw ({some(phones)}): {some(untrained)}"
        )
    return spellings


def _spell_in_tokens(words: set[str], spell: Speller, source: Path) -> Spellings:
    spellings = {word: dict.fromkeys(each, 0.0) for word, each in spell(words).items()}
    if not spellings:
        raise UserError(
            f"{source}: none of its words ({some(sorted(words))}) can be spelled in the model's "
            "tokens; give a language model in the script and case of the training transcripts"
        )
    if lost := sorted(word for word in words - spellings.keys() if word.lower() != "<unk>"):
        log.warning(
            f"{source}: left out {len(lost)} of {len(words)} words "
            f"that the model's tokens cannot spell: {some(lost)}"
        )
    return spellings


def _number(words: Iterable[str]) -> dict[str, int]:
    return {word: label for label, word in enumerate(sorted(words), 1)}


def _write(graph: Fst, words: Iterable[str], folder: Path) -> None:
    graph.write(folder / GRAPH_FILE)
    symbols = enumerate([EPSILON, *_number(words), BACKOFF])
    atomic.write_text(folder / WORDS_FILE, "".join(f"{word} {n}\n" for n, word in symbols))
