"""Lattices against every path of small graphs, and against Kaldi's programs."""

import gzip
import itertools
import math
import subprocess
from collections import defaultdict

import kaldialign
import numpy as np
import pytest

from pyspeech.errors import UserError
from pyspeech.graphs.fst import Fst
from pyspeech.graphs.graph import build_ctc_graph, build_graph
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States
from pyspeech.kaldi import lattices
from pyspeech.search.graph_decoder import Decoder, read_graph
from pyspeech.search.graph_search import pdfs_of
from pyspeech.search.lattice import labels_of
from pyspeech.search.lattice_decoder import LatticeDecoder
from pyspeech.search.second_pass import Weights
from word_lattices import all_paths, random_lattice

WEIGHTS = Weights(0.5, 0.3)
ARPA = """\\data\\
ngram 1=5
ngram 2=1

\\1-grams:
-99 <s> 0
-0.7 </s>
-0.7 AB -0.1
-0.7 ABC 0
-0.7 C 0

\\2-grams:
-0.3 AB C

\\end\\
"""


def decoder(graph, **options):
    return LatticeDecoder(graph, **{"beam": 99, "max_active": 9999, "lattice_beam": 99} | options)


def random_graph(random):
    """Epsilons lead only onward, so that they have no cycle. Some cost less than nothing."""
    arcs = [(n, 1 + n % 3, 0, 0.2, (n + 1) % 5) for n in range(5)]
    for _ in range(9):
        source, target = random.integers(5, size=2)
        label = random.integers(0 if source < target else 1, 4)
        arcs.append((source, label, max(random.integers(-2, 4), 0), random.uniform(-1, 2), target))
    return Fst.of_arcs(arcs, {0: 0.5, 3: 0.1})


def sentences_by_brute_force(graph, scores):
    best = defaultdict(lambda: (math.inf,))

    def walk(state, frame, words, language, acoustic):
        if frame == len(scores) and np.isfinite(end := language + graph.finals[state]):
            total = end + WEIGHTS.acoustic_scale * acoustic + WEIGHTS.word_penalty * len(words)
            best[words] = min(best[words], (total, end, acoustic))
        for label, word, cost, target in graph.arcs[graph.sources == state].tolist():
            if frame < len(scores) or not label:
                heard = acoustic - (scores[frame, label - 1] if label else 0)
                said = (*words, word) if word else words
                walk(target, frame + (label > 0), said, language + cost, heard)

    walk(graph.start, 0, (), 0.0, 0.0)
    return sorted(best.items(), key=lambda item: item[1])


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("beam", [2, 99])
def test_the_sentences_within_the_beam_have_their_exact_costs(seed, beam):
    random = np.random.default_rng(seed)
    graph, scores = random_graph(random), random.normal(size=(5, 3))
    expected = sentences_by_brute_force(graph, scores)
    expected = [item for item in expected if item[1][0] <= expected[0][1][0] + beam]
    lattice = decoder(graph, lattice_beam=beam).decode(scores, *WEIGHTS[:2])
    paths = lattice.nbest(WEIGHTS, len(expected))
    assert {tuple(labels_of(path)) for path in paths} == dict(expected).keys()
    for path, (_, (total, _, _)) in zip(paths, expected, strict=True):
        _, *costs = dict(expected)[tuple(labels_of(path))]
        assert WEIGHTS.costs(path).sum() == pytest.approx(total, abs=1e-4)
        assert [path["graph"].sum(), path["acoustic"].sum()] == pytest.approx(costs, abs=1e-4)
    assert lattice.extra_costs(WEIGHTS).max() < 2 * beam
    assert (lattice.frames[0], lattice.frames[-1]) == (0, 5)


@pytest.mark.parametrize("seed", range(10))
def test_paths_posteriors_and_the_oracle_equal_brute_force(seed):
    lattice = random_lattice(seed)
    paths, costs = all_paths(lattice), WEIGHTS.costs(lattice.arcs)
    paths.sort(key=lambda path: costs[path].sum())
    sentences = list(dict.fromkeys(tuple(labels_of(lattice.arcs[path])) for path in paths))
    assert lattice.best_path(WEIGHTS).tolist() == lattice.arcs[paths[0]].tolist()
    assert [tuple(labels_of(path)) for path in lattice.nbest(WEIGHTS, 9999)] == sentences

    through = np.zeros(len(costs))
    for path in paths:
        through[path] += math.exp(-costs[path].sum())
    total = sum(math.exp(-costs[path].sum()) for path in paths)
    np.testing.assert_allclose(lattice.posteriors(WEIGHTS), through / total)

    for reference in ([], [1, -1, 2], [3, 3, 1, 2, 1, 1, 2, 3, 2]):
        errors = {
            s: kaldialign.edit_distance(reference, s)["total"] for s in sentences if reference
        }
        errors = errors or {sentence: len(sentence) for sentence in sentences}
        assert errors[tuple(labels_of(lattice.oracle_path(reference)))] == min(errors.values())


def test_a_union_has_the_paths_of_both():
    def sentences(*several):
        return sorted(labels_of(each.arcs[path]) for each in several for path in all_paths(each))

    first, second = random_lattice(0), random_lattice(1)
    assert sentences(first.union(second)) == sentences(first, second)


def timed_words(folder, columns, width):
    scores = np.full((len(columns), width), -20.0)
    scores[range(len(columns)), columns] = 0
    graph, words = read_graph(folder, None)
    lattice = decoder(graph).decode(scores, 1.0)
    path = lattice.best_path(Weights(1.0))
    spans = zip(path["word"], lattice.spans(path).tolist(), strict=True)
    return [(words[label], *span) for label, span in spans if label]


def test_words_have_their_times_wherever_the_graph_outputs_them(tmp_path):
    """AB is known only at its end, and ABC at its last phone."""
    (tmp_path / "lm.arpa").write_text(ARPA)
    lexicon = Lexicon({word: (tuple(word),) for word in ("AB", "ABC", "C")})
    states = States.monophone("ABC", 1, 1)
    build_graph(lexicon, states, tmp_path / "lm.arpa", tmp_path)
    column = dict(zip("ABC", states.of_word(tuple("ABC")), strict=True)) | {"_": states.silence[0]}
    columns = [column[sound] for sound in "__AABBB___CCAAABCC_"]
    expected = [("AB", 2, 7), ("C", 10, 12), ("ABC", 12, 18)]
    assert timed_words(tmp_path, columns, states.count) == expected


def test_a_ctc_word_lasts_from_its_first_token_to_its_last(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    spellings = {"AB": [(1, 2)], "ABC": [(1, 2, 3)], "C": [(3,)]}
    build_ctc_graph(lambda words: spellings, None, tmp_path / "lm.arpa", tmp_path)
    columns = ["_ABC".index(token) for token in "__A_BB___A_B_C__"]
    assert timed_words(tmp_path, columns, 4) == [("AB", 2, 6), ("ABC", 9, 14)]


@pytest.mark.parametrize(("frames", "labels"), [(3, [1, 3]), (2, [1]), (0, []), (4, [])])
def test_gives_the_words_as_far_as_the_frames_reach(frames, labels):
    graph = Fst.of_arcs([(0, 1, 1, 0, 1), (1, 2, 0, 0, 2), (2, 3, 3, 0, 3)], {3: 0})
    lattice = decoder(graph, max_active=2).decode(np.zeros((frames, 3)), 1.0)
    assert labels_of(lattice.best_path(WEIGHTS)) == labels


def test_flat_scores_give_a_lattice_of_bounded_size():
    random = np.random.default_rng(0)
    graph, scores = random_graph(random), random.normal(0, 0.01, (300, 3))
    lattice = decoder(graph).decode(scores, *WEIGHTS[:2])
    narrow = decoder(graph, lattice_beam=0.1).decode(scores, *WEIGHTS[:2])
    assert len(lattice.arcs) < 23 * 300
    costs = [WEIGHTS.costs(each.best_path(WEIGHTS)).sum() for each in (lattice, narrow)]
    assert costs[0] == pytest.approx(costs[1])


def test_a_cycle_of_epsilons_is_refused():
    graph = Fst.of_arcs([(0, 1, 1, 0, 1), (1, 0, 0, 1, 2), (2, 0, 0, 1, 1)], {1: 0})
    with pytest.raises(UserError, match="cycle of epsilons"):
        decoder(graph).decode(np.zeros((1, 1)), 1.0)


def test_kaldis_programs_find_the_same_in_our_archive_and_in_their_own(
    kaldi_an4, kaldi_bin, tmp_path
):
    def kaldi(program, *arguments):
        command = [kaldi_bin / program, *arguments]
        output = subprocess.check_output(command, text=True, cwd=tmp_path)
        return [line.split() for line in output.splitlines()]

    def table(*command):
        return {key: list(map(int, labels)) for key, *labels in kaldi(*command)}

    graph, words = read_graph(kaldi_an4, pdfs_of(kaldi_an4))
    search, weights = decoder(graph, beam=22, lattice_beam=4), Weights(0.1)
    one_best = Decoder(kaldi_an4, beam=22, max_active=9999, pdf_of_label=pdfs_of(kaldi_an4))
    random, ours = np.random.default_rng(0), {}
    with (
        gzip.open(kaldi_an4 / "pdf.txt.gz", "rt") as lines,
        (tmp_path / "scores").open("w") as ark,
        lattices.writing(tmp_path / "lat.1.gz") as write,
    ):
        for key, *truth in map(str.split, list(lines)[::480]):
            scores = random.uniform(-40, 0, size=(len(truth), 752)).round(2)
            scores[range(len(truth)), np.array(truth, int)] += 8
            ark.write(f"{key} [\n")
            np.savetxt(ark, scores, "%.2f", footer="]", comments="")
            ours[key] = lattice = search.decode(scores, 0.1)
            write(key, lattice.arcs, lattice.frames)
            found = one_best.decode(scores, 0.1)
            assert lattice.best_path(weights)["acoustic"].sum() == pytest.approx(
                -found.acoustic_score, rel=1e-4
            )
    archive, scale = "ark:gunzip -c lat.1.gz |", "--acoustic-scale=0.1"

    def costs(source):
        """O and OH tie, so the lists are compared by their costs."""
        kaldi("lattice-determinize-pruned", scale, "--beam=20", source, "ark:words")
        kaldi("lattice-to-nbest", scale, "--n=5", "ark:words", "ark:nbest")
        kaldi("nbest-to-linear", "ark:nbest", "ark:ali", "ark:text", "ark,t:lm", "ark,t:ac")
        graph, acoustic = (np.loadtxt(tmp_path / name, usecols=1) for name in ("lm", "ac"))
        return graph + 0.1 * acoustic

    expected = [weights.costs(path).sum() for x in ours.values() for path in x.nbest(weights, 5)]
    assert len(expected) == 5 * len(ours)
    np.testing.assert_allclose(costs(archive), expected, atol=0.01)
    model = kaldi_an4 / "final.mdl", kaldi_an4 / "HCLG.fst"
    kaldi(
        "latgen-faster-mapped",
        "--beam=22",
        "--lattice-beam=4",
        scale,
        *model,
        "ark:scores",
        "ark:own",
    )
    np.testing.assert_allclose(costs("ark:own"), expected, atol=0.01)

    def spoken(labels):
        return [words[label].replace("OH", "O") for label in labels]

    for other in (weights, Weights(0.3)):
        best = table("lattice-best-path", f"--acoustic-scale={other[0]}", archive, "ark,t:-")
        assert {key: spoken(labels) for key, labels in best.items()} == {
            key: spoken(labels_of(each.best_path(other))) for key, each in ours.items()
        }

    kaldi("lattice-1best", scale, archive, "ark:best")
    ends = [float(row[2]) + float(row[3]) for row in kaldi("nbest-to-ctm", "ark:best", "-")]
    paths = [(each, each.best_path(weights)) for each in ours.values()]
    frames = itertools.chain(*(x.spans(path[path["word"] > 0])[:, 1] for x, path in paths))
    assert ends == pytest.approx([frame / 100 for frame in frames])

    references = {key: random.choice(list(words), 4).tolist() for key in ours}
    lines = (f"{key} {' '.join(map(str, labels))}\n" for key, labels in references.items())
    (tmp_path / "references").write_text("".join(lines))
    for key, labels in table("lattice-oracle", archive, "ark:references", "ark,t:-").items():
        found = labels_of(ours[key].oracle_path(reference := references.pop(key)))
        theirs, mine = (kaldialign.edit_distance(reference, x)["total"] for x in (labels, found))
        assert mine == theirs
    assert not references
