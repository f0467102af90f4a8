"""Recognition that keeps the alternatives: a word lattice from a decoding graph."""

import numpy as np

from pyspeech.errors import UserError
from pyspeech.graphs.fst import Fst
from pyspeech.search import token_passing
from pyspeech.search.lattice import ARC, Lattice
from pyspeech.search.second_pass import Weights
from pyspeech.search.viterbi import check_scores


class LatticeDecoder:
    """A beam search through a graph whose input label n + 1 reads column n of the scores.

    The beams are costs on the language model's scale. The lattice holds every sentence that the
    search found within `lattice_beam` of the best, unless that makes it too dense.
    """

    def __init__(self, graph: Fst, *, beam: float, max_active: int, lattice_beam: float) -> None:
        self._beam, self._max_active = float(beam), max_active
        self._lattice_beam = float(lattice_beam)
        reads, states = graph.arcs["input"] > 0, len(graph.finals)
        keys = 2 * graph.sources.astype(np.int64) + reads
        counts = np.bincount(keys, minlength=2 * states + 2)
        spans = (counts.cumsum() - counts).astype(np.int32).reshape(-1, 2)
        arcs = graph.arcs[np.argsort(keys, kind="stable")]
        self._graph = token_passing.Graph(
            graph.start, spans, arcs, graph.finals, _between_words(graph)
        )
        self._columns = int(arcs["input"].max(initial=0))
        self.labels = int(arcs["output"].max(initial=0)) + 1
        self._slots = np.full(states, -1, np.int32)

    def decode(
        self, scores: np.ndarray, acoustic_scale: float, word_costs: np.ndarray | float = 0.0
    ) -> Lattice:
        """Search (frames, columns) log-likelihoods. If no path finishes, unfinished ones count.

        The scale and `word_costs`, one for all labels or one each, steer the search. The lattice's
        costs are without them.
        """
        if len(scores):
            check_scores(scores, self._columns)
        graph, slots = self._graph, self._slots
        penalties = np.full(self.labels, word_costs, np.float32)
        penalties[0] = 0
        scaled = np.ascontiguousarray(acoustic_scale * scores, np.float32)
        tokens = token_passing.forward(
            graph, scaled, penalties, self._beam, self._max_active, slots
        )
        if not len(scores) or len(tokens.firsts) - 2 < len(scores):
            return Lattice.empty()
        finals = graph.finals[tokens.states[tokens.firsts[-2] :]]
        if not np.isfinite(finals).any():
            finals[:] = 0
        links = token_passing.backward(
            graph, scaled, penalties, tokens, finals, self._lattice_beam, slots
        )
        return self._words(np.array(links), tokens, finals, scores, acoustic_scale, penalties)

    def _words(
        self,
        links: np.ndarray,
        tokens: token_passing.Tokens,
        finals: np.ndarray,
        scores: np.ndarray,
        acoustic_scale: float,
        penalties: np.ndarray,
    ) -> Lattice:
        """Turn the links between tokens into arcs between words."""
        sources, targets, numbers, frames = links.T
        arcs, between = self._graph.arcs[numbers], self._graph.between_words
        states, reads = tokens.states[sources], arcs["input"] > 0
        cuts = between[states] & (arcs["target"] != states)
        cuts &= reads | (arcs["output"] > 0) | ~between[arcs["target"]]
        acoustic = np.zeros(len(arcs))
        acoustic[reads] = -scores[frames[reads], arcs["input"][reads] - 1]

        # One more token ends all paths.
        last, end = tokens.firsts[-2:]
        ends = np.unique(targets[targets >= last])
        ends = ends[np.isfinite(finals[ends - last])]
        sources, targets = np.append(sources, ends), np.append(targets, np.full(len(ends), end))
        graph = np.append(arcs["cost"], finals[ends - last])
        words, cuts, acoustic = (
            np.pad(x, (0, len(ends))) for x in (arcs["output"], cuts, acoustic)
        )
        total = graph + acoustic_scale * acoustic + penalties[words]

        kept, (sources, targets) = np.unique([sources, targets], return_inverse=True)
        order = np.argsort(sources, kind="stable")
        joined = token_passing.join_words(
            np.searchsorted(sources[order], np.arange(len(kept) + 1)),
            targets[order],
            words[order].astype(np.int64),
            cuts[order],
            np.stack([total, graph, acoustic], axis=1)[order],
            self._lattice_beam,
        )
        table = np.zeros(len(joined), ARC)
        table[["source", "target", "word", "graph", "acoustic"]] = joined
        if not (table["target"] == len(kept) - 1).any():
            raise UserError("the graph has a cycle of epsilons, so it gives no lattices")
        # Arcs were finished in topological order of their targets.
        nodes = np.append(0, table["target"][np.diff(table["target"], prepend=0) != 0])
        renumbered = np.zeros(len(kept), np.int32)
        renumbered[nodes] = np.arange(len(nodes))
        table["source"], table["target"] = renumbered[table["source"]], renumbered[table["target"]]
        times = np.searchsorted(tokens.firsts[:-1], kept[nodes], side="right") - 1
        # Pruning also drops arcs that found no way on. It ranks paths as the search did.
        table["bonus"] = -penalties[table["word"]]
        lattice = Lattice.of(table, times).pruned(Weights(acoustic_scale), np.inf)
        lattice.arcs["bonus"] = 0
        return lattice


def _between_words(graph: Fst) -> np.ndarray:
    """The states from which a sentence could end with no more sound and no more words.

    A graph outputs a word anywhere along its path, but these states mark where it begins and ends.
    """
    silent = (graph.arcs["input"] == 0) & (graph.arcs["output"] == 0)
    sources, targets = graph.sources[silent], graph.arcs["target"][silent]
    between: np.ndarray = np.isfinite(graph.finals)
    while (reached := between[targets]).any():
        between[sources[reached]] = True
        sources, targets = sources[~reached], targets[~reached]
    return between
