import subprocess
from functools import cache
from itertools import groupby, product
from math import inf, log

import kaldifst
import numpy as np
import pytest

from ngram_tables import Tables
from pyspeech.errors import UserError
from pyspeech.graphs import ctc
from pyspeech.graphs.fst import Fst
from pyspeech.graphs.graph import build_ctc_graph, build_graph
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.ngram import estimate
from pyspeech.graphs.states import States
from pyspeech.search.graph_decoder import Decoder

# Silence is state 0, a is 1 and b is 2. X begins Y and Z, which sound the same.
STATES = States.monophone("ab", 1, 1)
LEXICON = Lexicon({"x": (("a",),), "y": (("a", "b"), ("b",)), "z": (("a", "b"),)})
SPELLINGS = {"X": [[1]], "Y": [[1, 2], [2]], "Z": [[1, 2]]}
TEXT = ["XY", "XZZ", "ZX", "ZZ", "YYX", "X", "XZ"]
SENTENCES = [words for length in range(5) for words in product("XYZ", repeat=length)]


@pytest.fixture
def build(tmp_path):
    def build(text, order, lexicon=LEXICON):
        folder = tmp_path / "graphe d'été"
        folder.mkdir()
        estimate(text, order, folder / "lm")
        build_graph(lexicon, STATES, folder / "lm", folder)
        return folder

    return build


def model_cost(model, words):
    """The cheapest way through a model that may back off at any time, as a graph does."""

    @cache
    def cost(history, rest):
        if not rest:
            return 0.0
        ngram = (*history, rest[0])
        ways = [inf]
        if ngram in model.probabilities:
            following = ngram[1:] if len(ngram) == model.order else ngram
            ways.append(cost(following, rest[1:]) - log(10) * model.probabilities[ngram])
        if history:
            ways.append(cost(history[1:], rest) - log(10) * model.backoffs.get(history, 0))
        return min(ways)

    return cost(("<s>",)[: model.order - 1], (*words, "</s>"))


def graph_cost(graph, labels):
    best = kaldifst.shortest_path(kaldifst.compose(graph, kaldifst.make_linear_acceptor(labels)))
    return kaldifst.get_linear_symbol_sequence(best)[3].value


def acoustic_cost(words, scores):
    """Viterbi over every choice of pronunciations and silences."""

    def chains(words):
        rests = (
            [s + rest for s in SPELLINGS[words[0]] for rest in chains(words[1:])] if words else [[]]
        )
        return [
            chain for rest in rests for chain in (rest, [0, *rest]) if len(chain) <= len(scores)
        ]

    def viterbi(chain):
        best = [0.0] + [inf] * len(chain)
        for frame in scores:
            best = [inf] + [min(best[i : i + 2]) - frame[state] for i, state in enumerate(chain)]
        return best[-1]

    return min(map(viterbi, chains(words)), default=inf)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_sentence_costs_what_the_model_says(build, order):
    folder = build(TEXT, order)
    model = Tables.read(folder / "lm")
    graph = kaldifst.StdVectorFst(kaldifst.StdFst.read(str(folder / "HCLG.fst")))
    kaldifst.arcsort(graph, "olabel")
    assert (folder / "words.txt").read_text() == "<eps> 0\nX 1\nY 2\nZ 3\n#0 4\n"
    for words in SENTENCES:
        labels = [" XYZ".index(word) for word in words]
        assert graph_cost(graph, labels) == pytest.approx(model_cost(model, words), abs=0.01)


@pytest.mark.parametrize(("scale", "penalty"), [(1.0, 0.0), (0.5, -1.5), (2.0, 1.0)])
def test_decoding_finds_the_best_of_all_sentences(build, scale, penalty):
    folder = build(TEXT, 3)
    model = Tables.read(folder / "lm")
    decoder = Decoder(folder, beam=1000, max_active=1000, word_penalty=penalty)
    for scores in 4 * np.random.default_rng(0).normal(size=(12, 4, 3)):
        scaled = (scale * scores).tolist()
        costs = {
            words: model_cost(model, words) + penalty * len(words) + acoustic_cost(words, scaled)
            for words in SENTENCES
        }
        found = tuple(decoder.decode(scores, scale).symbols)
        assert costs[found] == pytest.approx(min(costs.values()), abs=0.01)


def test_words_share_their_beginnings_with_their_probability_and_their_endings(saved, tmp_path):
    lexicon = Lexicon({"X": (tuple("abaab"),), "Y": (tuple("abbab"),)})
    arpa = saved("\\data\\\nngram 1=3\n\\1-grams:\n-1 </s>\n-1 X\n-2 Y\n\\end\\")
    build_graph(lexicon, STATES, arpa, tmp_path)
    graph = Fst.read(tmp_path / "HCLG.fst")
    spoken = graph.arcs[(graph.arcs["input"] > 1) & (graph.arcs["target"] != graph.sources)]
    # a b, then a or b, then a from either, and one last b.
    assert len(spoken) == 2 + 2 + 2 + 1
    costs = sorted(spoken["cost"][abs(spoken["cost"]) > 1e-6])
    assert costs == pytest.approx([-log(10 / 11), -log(0.11), -log(1 / 11)])


def test_a_history_that_nothing_continues_still_pays_its_backoff(saved, tmp_path):
    unigrams = "-99 <s> -1\n-1 </s>\n-1 X -2\n-1 Y\n"
    arpa = f"\\data\\\nngram 1=4\nngram 2=1\n\\1-grams:\n{unigrams}\\2-grams:\n-1 Y X\n\\end\\"
    build_graph(LEXICON, STATES, saved(arpa), tmp_path)
    graph = kaldifst.StdVectorFst(kaldifst.StdFst.read(str(tmp_path / "HCLG.fst")))
    kaldifst.arcsort(graph, "olabel")
    assert graph_cost(graph, [1]) == pytest.approx(5 * log(10), abs=0.01)


def test_words_that_cannot_be_spelled_are_left_out_and_reported(build, caplog, capfd):
    lexicon = Lexicon({"X": (("a",), ("q",)), "Q": (("a", "q"),)})
    folder = build([["X", "Q", "V", "W", "<UNK>", "X"]], 3, lexicon)
    assert (folder / "words.txt").read_text() == "<eps> 0\nX 1\n#0 2\n"
    absent, untrained = caplog.messages
    assert absent.endswith("2 of 5 words that the lexicon lacks: V, W")
    assert untrained.endswith("never saw (q): Q")
    assert capfd.readouterr() == ("", "")


def test_a_model_that_shares_no_word_with_the_lexicon_is_refused(build):
    with pytest.raises(UserError, match=r"none of its words \(V, W\)"):
        build(["VW"], 2)


def test_a_model_that_allows_no_sentence_is_refused(saved, tmp_path):
    arpa = saved("\\data\\\nngram 1=2\n\\1-grams:\n-99 </s>\n0 X\n\\end\\")
    with pytest.raises(UserError, match="allows no sentence"):
        build_graph(LEXICON, STATES, arpa, tmp_path)


def test_a_word_that_is_silence_is_not_output(build):
    lexicon = Lexicon({"X": (("a",),), "[pause]": (("SIL",),)})
    decoder = Decoder(build([["X", "[pause]", "X"]] * 5, 3, lexicon), beam=50, max_active=100)
    assert decoder.decode(20 * np.eye(3)[[1, 0, 1]], 1.0).symbols == ["X", "X"]


def test_kaldi_reads_the_graph_and_finds_the_same_words(build, kaldi_bin):
    folder = build(TEXT, 3)
    scores = 4 * np.random.default_rng(1).normal(size=(30, 3))
    # Any transition model will do in which ids 1, 2 and 3 are pdfs 0, 1 and 2.
    entries = "".join(f"{pdf + 1} 0 {pdf} " for pdf in range(3))
    (folder / "model").write_text(
        "<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 3 </ForPhones> "
        "<State> 0 <PdfClass> 0 <Transition> 1 1.0 </State> <State> 1 </State> </TopologyEntry> "
        f"</Topology> <Triples> 3 {entries} </Triples> <LogProbs> [ 0 0 0 0 ] </LogProbs> "
        "</TransitionModel>\n"
    )
    rows = "\n".join(" ".join(map(str, row)) for row in scores)
    command = ["--acoustic-scale=1", "model", "HCLG.fst", "ark:-", "ark,t:-"]
    output = subprocess.check_output(
        [kaldi_bin / "decode-faster-mapped", *command],
        input=f"u [\n{rows} ]\n",
        text=True,
        cwd=folder,
    )
    words = [" XYZ"[int(label)] for label in output.split()[1:]]
    assert len(words) > 3
    assert Decoder(folder, beam=16, max_active=1000).decode(scores, 1.0).symbols == words


# Token 0 is the blank and 3 the separator. Equal tokens meet within words and between them.
TOKENS = {"X": [(1,)], "Y": [(1, 2), (2, 2)], "Z": [(1, 2)]}


def build_ctc(folder, text, order, separator=None, spellings=TOKENS):
    estimate(text, order, folder / "lm")

    def spell(words):
        return {word: spellings[word] for word in words & spellings.keys()}

    build_ctc_graph(spell, separator, folder / "lm", folder)
    return Decoder(folder, beam=1000, max_active=10_000)


@pytest.mark.parametrize("separator", [None, 3])
@pytest.mark.parametrize(("order", "block"), [(1, 64), (1, 1), (2, 1), (3, 2), (3, 64)])
def test_the_ctc_graph_accepts_just_the_paths_that_spell_a_sentence(
    tmp_path, monkeypatch, separator, order, block
):
    monkeypatch.setattr(ctc, "_BLOCK", block)
    decoder = build_ctc(tmp_path, TEXT, order, separator)
    model = Tables.read(tmp_path / "lm")
    gap = () if separator is None else (separator,)
    readings = {}
    for words in SENTENCES:
        for choice in product(*(TOKENS[word] for word in words)):
            spelled = sum((gap + spelling for spelling in choice), ())[len(gap) :]
            readings.setdefault(spelled, {})[words] = model_cost(model, words)
    paths = {
        path: readings.get(tuple(token for token, _ in groupby(path) if token), {})
        for path in product(range(4), repeat=5)
    }

    graph = kaldifst.StdVectorFst(kaldifst.StdFst.read(str(tmp_path / "HCLG.fst")))
    kaldifst.arcsort(graph, "ilabel")
    for path, costs in paths.items():
        frames = kaldifst.make_linear_acceptor([token + 1 for token in path])
        best = kaldifst.shortest_path(kaldifst.compose(frames, graph))
        cost = kaldifst.get_linear_symbol_sequence(best)[3].value if best.num_states else inf
        assert cost == pytest.approx(min(costs.values(), default=inf), abs=0.01), path

    for scores in 4 * np.random.default_rng(0).normal(size=(5, 5, 4)):
        totals = [
            (cost - scores[range(5), path].sum(), words)
            for path, costs in paths.items()
            for words, cost in costs.items()
        ]
        found = tuple(decoder.decode(scores, 1.0).symbols)
        reached = min(total for total, words in totals if words == found)
        assert reached == pytest.approx(min(totals)[0], abs=0.01)


def test_a_ctc_graph_of_many_tokens_has_no_arc_for_each_pair(tmp_path):
    spellings = {f"w{token}": [(token,)] for token in range(1, 1000)}
    decoder = build_ctc(tmp_path, [list(spellings)], 1, spellings=spellings)
    assert len(Fst.read(tmp_path / "HCLG.fst").arcs) < 100_000
    assert decoder.decode(30 * np.eye(1000)[[7, 7, 900, 0, 900]], 1.0).symbols == [
        "w7",
        "w900",
        "w900",
    ]


def test_words_that_the_tokens_cannot_spell_are_reported(tmp_path, caplog):
    build_ctc(tmp_path, [["X", "V", "<unk>"]], 2)
    assert caplog.messages[0].endswith("1 of 3 words that the model's tokens cannot spell: V")
    with pytest.raises(UserError, match=r"none of its words \(x, y\) can be spelled"):
        build_ctc(tmp_path, ["xy"], 2)


def test_a_back_off_that_is_impossible_leaves_finite_costs(tmp_path):
    unigrams = "\\1-grams:\n-99 <s> 0\n-1 </s>\n-1 x -inf\n-1 z -inf\n-1 y -0.2\n"
    bigrams = "\\2-grams:\n-0.3 y </s>\n"
    (tmp_path / "lm").write_text(f"\\data\\\nngram 1=5\nngram 2=1\n{unigrams}{bigrams}\\end\\\n")
    build_graph(LEXICON, STATES, tmp_path / "lm", tmp_path)
    assert np.isfinite(Fst.read(tmp_path / "HCLG.fst").arcs["cost"]).all()


def test_a_word_with_a_no_break_space_goes_from_lexicon_to_hypothesis(build, saved):
    lexicon = Lexicon.read(saved("10\xa0000\ta\nten b\n"))
    folder = build([["10\xa0000", "ten"]], 2, lexicon)
    assert kaldifst.SymbolTable.read_text(str(folder / "words.txt")).find("10\xa0000") == 1
    scores = np.log([[0.01, 0.98, 0.01], [0.01, 0.01, 0.98]])
    assert Decoder(folder, beam=16, max_active=100).decode(scores, 1.0).symbols == [
        "10\xa0000",
        "ten",
    ]
