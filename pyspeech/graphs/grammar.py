"""An n-gram model as an acceptor of words."""

from collections.abc import Mapping
from math import isfinite, log

import kaldifst

from pyspeech.graphs.arpa import END, NEVER, START, Model, Ngram
from pyspeech.graphs.fst import Arc, Fst

_COST_OF_LOG10 = -log(10)


def grammar_of(model: Model, labels: Mapping[str, int]) -> Fst | None:
    """Accept sentences of the labelled words, or give None if the model allows none.

    Each history is a state, with an epsilon arc by which it backs off.
    """
    ngrams = [
        (ngram, probability)
        for ngram, probability in model.probabilities.items()
        if probability > NEVER and (ngram[-1] in labels or ngram[-1] == END)
    ]
    histories = dict.fromkeys([(START,), (), *(ngram[:-1] for ngram, _ in ngrams)])
    ids = {history: state for state, history in enumerate(histories)}
    backoffs = {ngram: b for ngram, b in model.backoffs.items() if len(ngram) < model.order}

    def arc(source: Ngram, label: int, probability: float, target: Ngram) -> Arc:
        while target not in ids:  # No n-gram continues this history, so it backs off at once.
            probability += backoffs.get(target, 0.0)
            target = target[1:]
        return ids[source], label, label, _COST_OF_LOG10 * probability, ids[target]

    arcs = [arc(ngram[:-1], labels[ngram[-1]], p, ngram) for ngram, p in ngrams if ngram[-1] != END]
    arcs += [
        arc(history, 0, backoff, history[1:])
        for history in histories
        if history and (backoff := backoffs.get(history, 0.0)) > NEVER
    ]
    arcs = [each for each in arcs if isfinite(each[3])]  # A back-off weight may be -inf.
    finals = {ids[ngram[:-1]]: _COST_OF_LOG10 * p for ngram, p in ngrams if ngram[-1] == END}
    grammar = kaldifst.StdVectorFst(Fst.of_arcs(arcs, finals).to_openfst())
    kaldifst.connect(grammar)
    return Fst.of_openfst(grammar) if grammar.num_states else None
