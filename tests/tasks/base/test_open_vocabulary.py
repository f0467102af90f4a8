"""A hybrid's graph from each kind of lexicon and language model, with no training."""

import math
import subprocess
from pathlib import Path

import kaldifst
import numpy as np
import pytest

from pyspeech.errors import UserError
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.experiment.system import Result
from pyspeech.graphs.fst import Fst
from pyspeech.graphs.states import States
from pyspeech.graphs.word_table import read_words
from pyspeech.lm.model import NgramModel
from pyspeech.search.graph_decoder import Decoder
from pyspeech.tasks.base.recognition.graph_files import install_graph
from pyspeech.tasks.base.recognition.rescoring_files import RescoringFiles
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.base.recognition.unknown_words import with_unknown_words
from pyspeech.tasks.hybrid.aligner import HybridAligner
from pyspeech.tasks.hybrid.own_targets import OwnTargets

STATES = States.monophone("ABC", 1, 1)
LEXICON = "ab A B\nba B A\nca C A\nbc B C\n"
ARPA = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99 <s> -0.2
-0.5 </s>
-0.4 AB -0.3
-0.6 BA

\\2-grams:
-0.1 <s> AB
-0.15 AB BA

\\end\\
"""


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def prepare(files, **values):
        texts = {"train": "u1 AB BA\nu2 BA AB\n", "dev": "d AB CC\n", "test": "t BB\n"}
        for name, text in {**{f"data/{k}/text": v for k, v in texts.items()}, **files}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        Path("targets").mkdir(exist_ok=True)
        STATES.write(Path("targets/states.json"))
        config = make_config(values, "conf", tmp_path)
        return OwnTargets(Experiment(Path("exp"), config), Path("targets"))

    return prepare


def built(targets):
    targets.build_graph()
    return targets.language_model.graph


def words_of(graph):
    return sorted(read_words(graph / "words.txt").values())[2:]  # After #0 and <eps>.


def heard(graph, phones):
    scores = 40 * np.eye(4)[["-ABC".index(phone) for phone in phones]]
    return Decoder(graph, beam=100, max_active=100).decode(scores, 1.0).symbols


def cost(graph, phones):
    """That of the cheapest path through these phones, by OpenFst."""
    said = kaldifst.make_linear_acceptor(["-ABC".index(phone) + 1 for phone in phones])
    whole = kaldifst.StdVectorFst(Fst.read(graph / "HCLG.fst").to_openfst())
    kaldifst.arcsort(whole, "ilabel")
    best = Fst.of_openfst(kaldifst.shortest_path(kaldifst.compose(said, whole)))
    return best.arcs["cost"].sum() + best.finals.min()


def aligner_of(targets):
    Path("final").mkdir()
    STATES.write(Path("final/states.json"))
    targets.save_lexicon(Path("final"))
    install_graph(Path("final"), targets.language_model.graph)
    return HybridAligner(targets.experiment.config, Path("final"))


def aligned(aligner, word, phones):
    scores = 40 * np.eye(4)[["-ABC".index(phone) for phone in phones]]
    [spans] = aligner.align([word], {"log_likelihoods": scores}, np.ones(len(phones), bool))
    return "".join(span.name for span in spans)


def test_the_transcripts_model_covers_the_lexicon_at_no_cost_to_their_words(prepare):
    files = {"data/local/lexicon.txt": LEXICON + "!SIL SIL\n"}
    closed = built(prepare(files, decode={"cover_lexicon": False}))
    covering = built(prepare(files))
    assert (words_of(closed), words_of(covering)) == (["AB", "BA"], ["AB", "BA", "BC", "CA"])
    assert heard(covering, "AB-CA") == ["AB", "CA"]
    assert cost(covering, "AB-BA") == pytest.approx(cost(closed, "AB-BA"), abs=1e-4)


@pytest.mark.parametrize(("given", "probability"), [(None, 0.05), (0.001, 0.001)])
def test_a_new_word_enters_an_arpa_model_and_is_aligned(prepare, given, probability):
    files = {"data/local/lexicon.txt": LEXICON, "data/local/lm.arpa": ARPA, "new": "zed C B C\n"}
    before = built(prepare(files))
    targets = prepare(files, decode={"lexicon": "new", "new_word_probability": given})
    graph = built(targets)
    assert (words_of(before), words_of(graph)) == (["AB", "BA"], ["AB", "BA", "ZED"])
    assert cost(graph, "CBC") == pytest.approx(0.7 * math.log(10) - math.log(probability), abs=1e-4)
    assert cost(graph, "AB-BA") == pytest.approx(0.75 * math.log(10), abs=1e-4)
    assert aligned(aligner_of(targets), "ZED", "CBC") == "CBC"


def test_missing_pronunciations_are_guessed_and_listed(prepare):
    files = {"data/local/lexicon.txt": LEXICON, "data/local/lm.txt": "Ab, cab.\n", "new": "acb\n"}
    files["data/train/text"] = "u1 AB BA BAC AB\n"
    assert words_of(built(prepare(files))) == ["AB", "BA", "BC", "CA"]
    targets = prepare(files, targets={"guess_pronunciations": True}, decode={"lexicon": "new"})
    for model in Path("targets").glob("lm-*"):
        model.unlink()  # Other settings of `targets` would have a folder of their own.
    assert targets._lexicon_of_transcripts().pronunciations["BAC"] == (("B", "A", "C"),)
    assert Path("targets/guessed_lexicon.txt").read_text() == "BAC B A C\nCC C C\n"
    graph = built(targets)
    # Neither dev's CC nor the test set's BB is among them.
    assert (graph / "guessed_lexicon.txt").read_text() == "ACB A C B\nBAC B A C\nCAB C A B\n"
    assert words_of(graph) == ["AB", "ACB", "BA", "BAC", "BC", "CA", "CAB"]
    aligner = aligner_of(targets)
    assert aligner.knows("cabc") and not aligner.knows("cabc.") and not aligner.knows("x")
    assert aligned(aligner, "cabc", "CABC") == "CABC"


def test_a_model_of_text_is_kept_by_content_and_has_a_larger_one_for_rescoring(prepare):
    model = prepare({"data/local/lm.txt": "ab ba ab ca\n"}).language_model
    first, graph = model.arpa(), model.graph
    written = first.stat().st_mtime_ns
    assert model.arpa().stat().st_mtime_ns == written
    larger = NgramModel.read(model.rescoring_arpa(model.text))
    assert (larger.order, larger.words) == (4, {"AB", "BA", "CA"})
    model.text.write_text("ab ba ab bc\n")
    assert model.graph != graph and "BC" in NgramModel.read(model.arpa()).words


@pytest.mark.parametrize("content", [ARPA, "ab ba ab\n"])
def test_a_new_word_keeps_its_probability_in_the_rescoring_model(prepare, content):
    files = {"data/local/lexicon.txt": LEXICON, "big": content, "new": "zed C B C\n"}
    for probability in (0.01, 0.001):
        decode = {"lexicon": "new", "new_word_probability": probability, "rescore_ngram": "big"}
        model = prepare(files, decode=decode).language_model
        rescoring = RescoringFiles(model, Path("cache"))
        assert not rescoring.ngram.exists()
        model.rescoring_arpa(Path("big"))
        rescoring.install(Path())
        installed = NgramModel.read(Path("rescoring/ngram"))
        found = installed.levels[0].probabilities[installed.ids["ZED"]]
        assert found == pytest.approx(math.log10(probability), abs=1e-4)


def test_the_installed_rescoring_model_can_itself_be_given(prepare):
    targets = prepare({"rescoring/ngram": ARPA}, decode={"rescore_ngram": "rescoring/ngram"})
    RescoringFiles(targets.language_model, Path("cache")).install(Path())
    assert Path("rescoring/ngram").read_text() == ARPA


@pytest.mark.parametrize("setting", ["language_model", "rescore_ngram"])
def test_a_model_that_was_cut_short_is_found_before_any_work(prepare, setting):
    targets = prepare({"cut.arpa": ARPA[: ARPA.index("-0.15")]}, decode={setting: "cut.arpa"})
    with pytest.raises(UserError, match=r"cut\.arpa"):
        targets.language_model.check()


def test_rescoring_by_text_needs_the_training_transcripts(prepare):
    model = prepare({"data/local/lexicon.txt": LEXICON, "big": "ab ba\n"}).language_model
    Path("data/train/text").unlink()
    with pytest.raises(UserError, match="needs the training transcripts"):
        model.rescoring_arpa(Path("big"))


def test_kaldis_dictionary_gives_probabilities_silence_and_noises(prepare):
    entries = "AB 1.0 A B\nAB 0.25 A C\nBA 1.0 B A\nPAUSE 1.0 sp\nCOUGH 1.0 C\n"
    names = "lexiconp", "lexicon", "optional_silence", "silence_phones"
    texts = entries, "AB A B\n", "sp\n", "sp\nC\n"
    targets = prepare({f"data/local/dict/{n}.txt": t for n, t in zip(names, texts, strict=True)})
    graph = built(targets)
    assert words_of(graph) == ["AB", "BA"]
    assert cost(graph, "AC") - cost(graph, "AB") == pytest.approx(math.log(4), abs=1e-4)
    assert aligned(aligner_of(targets), "PAUSE", "-") == "SIL"


def test_a_grammar_from_arpa2fst_decodes_as_its_arpa_model(prepare, kaldi_bin):
    files = {
        "data/local/lexicon.txt": "AB A B\n",
        "lm": ARPA,
        "lang/words.txt": "<eps> 0\nBA 1\nAB 2\n#0 3\n<s> 4\n</s> 5\n",
        "lang/phones/align_lexicon.txt": "<eps> <eps> sil\nAB AB A_B B_E\nBA BA B_B C_I A_E\n",
    }
    targets = prepare(files, decode={"language_model": "lang"})
    options = "--disambig-symbol=#0", "--read-symbol-table=lang/words.txt"
    subprocess.run([kaldi_bin / "arpa2fst", *options, "lm", "lang/G.fst"], check=True)
    graph = built(targets)
    assert heard(graph, "BCA-AB") == ["BA", "AB"]
    assert cost(graph, "AB-BCA") == pytest.approx(0.75 * math.log(10), abs=1e-4)
    assert cost(graph, "BCA-AB") == pytest.approx(2.0 * math.log(10), abs=1e-4)
    Path("lang/words.txt").write_text("<eps> 0\nBA 1\n")
    with pytest.raises(UserError, match=r"has the label 2, which .*words\.txt lacks"):
        targets.language_model.check()


def test_unknown_words_are_counted_as_they_are_scored():
    scorer = Scorer("words", {"OH": ["O"], "[noise]": []})
    references = {"u1": ["O", "NEW", "[noise]"], "u2": ["GO", "NEW", "GO"]}
    result = with_unknown_words(Result({"wer": 0}, ""), scorer, references, lambda _: ["OH", "GO"])
    assert result.metrics == {"wer": 0, "oov_rate": 40}
    assert "%OOV 40.00 [ 2 / 5 " in result.text


def test_only_an_arpa_model_with_the_unknown_word_is_extended(prepare):
    def words(arpa, extend):
        files = {"data/local/lexicon.txt": LEXICON, "data/local/lm.arpa": arpa}
        return [
            w for w in words_of(built(prepare(files, decode={"extend_arpa": extend}))) if w > "A"
        ]

    is_open = ARPA.replace("ngram 1=4", "ngram 1=5").replace("-0.6 BA", "-0.6 BA\n-2 <UNK>")
    assert words(ARPA, True) == words(is_open, False) == ["AB", "BA"]
    assert words(is_open, True) == ["AB", "BA", "BC", "CA"]
