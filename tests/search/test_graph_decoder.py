import gzip
import re
import subprocess

import kaldifst
import numpy as np
import pytest

from pyspeech.errors import UserError
from pyspeech.search.graph_decoder import Decoder

# Three frames, of states 0, 1 and 2, say "ONE !SIL TWO".
GRAPH = "0 1 1 1\n1 2 2 2\n2 3 3 3\n3\n"
WORDS = "<eps> 0\nONE 1\n!SIL 2\nTWO 3\n"


@pytest.fixture(params=["vector", "const"])
def folder(tmp_path, request):
    graph = kaldifst.compile(GRAPH)
    if request.param == "const":
        graph = kaldifst.StdConstFst(graph)
    graph.write(str(tmp_path / "HCLG.fst"))
    (tmp_path / "words.txt").write_text(WORDS)
    return tmp_path


def decoder(folder, **options):
    return Decoder(folder, **{"beam": 16, "max_active": 7000} | options)


@pytest.mark.parametrize(("frames", "words"), [(3, ["ONE", "TWO"]), (2, ["ONE"]), (0, []), (4, [])])
def test_gives_the_spoken_words_as_far_as_the_frames_reach(folder, frames, words):
    assert decoder(folder, max_active=2).decode(np.zeros((frames, 3)), 1.0).symbols == words


def test_symbol_tables_in_the_graph_are_ignored(tmp_path):
    graph = kaldifst.compile(GRAPH)
    graph.output_symbols = kaldifst.SymbolTable()
    kaldifst.StdConstFst(graph).write(str(tmp_path / "HCLG.fst"))
    (tmp_path / "words.txt").write_text(WORDS)
    assert decoder(tmp_path).decode(np.zeros((3, 3)), 1.0).symbols == ["ONE", "TWO"]


@pytest.mark.parametrize(
    ("scores", "message"),
    [(np.zeros((3, 2)), r"3 states .* \(3, 2\)"), (np.full((3, 3), np.nan), "NaN")],
)
def test_unusable_scores_are_refused(folder, scores, message):
    with pytest.raises(UserError, match=message):
        decoder(folder).decode(scores, 1.0)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"pdf_of_label": np.arange(3)}, "transition id 3"), ({"max_active": 1}, "max_active")],
)
def test_unusable_options_are_refused(folder, options, message):
    with pytest.raises(UserError, match=message):
        decoder(folder, **options)


@pytest.mark.parametrize(("words", "message"), [("ONE 1\n", "label 2"), ("1 ONE\n", "line 1")])
def test_a_wrong_word_table_is_refused(folder, words, message):
    (folder / "words.txt").write_text(words)
    with pytest.raises(UserError, match=message):
        decoder(folder)


def test_a_graph_cut_anywhere_is_refused(folder):
    whole = (folder / "HCLG.fst").read_bytes()
    for length in range(len(whole)):
        (folder / "HCLG.fst").write_bytes(whole[:length])
        with pytest.raises(UserError, match=r"HCLG\.fst"):
            decoder(folder)


def test_decodes_kaldis_graph_as_kaldi_does(kaldi_an4, kaldi_bin, tmp_path):
    def kaldi(program, *arguments, **options):
        return subprocess.check_output([kaldi_bin / program, *arguments], text=True, **options)

    model = kaldi_an4 / "final.mdl"
    ids = int(re.search(r"transition-ids (\d+)", kaldi("am-info", model))[1])
    listed = "u " + " ".join(map(str, range(1, ids + 1))) + "\n"
    pdfs = kaldi("ali-to-pdf", model, "ark:-", "ark,t:-", input=listed).split()[1:]
    ours = decoder(kaldi_an4, beam=30, pdf_of_label=np.array([0, *pdfs], int))

    random = np.random.default_rng(0)
    found = []
    with gzip.open(kaldi_an4 / "pdf.txt.gz", "rt") as lines, (tmp_path / "ark").open("w") as ark:
        for line in list(lines)[::320]:
            key, *truth = line.split()
            scores = random.integers(-40, 0, size=(len(truth), 752))
            scores[range(len(truth)), np.array(truth, int)] += 15
            found.append(ours.decode(scores, 0.1).symbols)
            ark.write(f"{key} [\n")
            np.savetxt(ark, scores, "%d", footer="]", comments="")
    graph, scores = kaldi_an4 / "HCLG.fst", f"ark:{tmp_path}/ark"
    options = ["--beam=30", "--acoustic-scale=0.1", "--lattice-beam=1"]
    output = kaldi(
        "latgen-faster-mapped", *options, model, graph, scores, f"ark:{tmp_path}/lat", "ark,t:-"
    )
    names = (kaldi_an4 / "words.txt").read_text().split()[::2]
    expected = [[names[int(label)] for label in line.split()[1:]] for line in output.splitlines()]
    assert all(expected)
    assert found == expected


def test_scores_are_free_of_the_acoustic_scale_and_the_word_penalty(tmp_path):
    kaldifst.compile("0 1 1 1 0.5\n1 2 2 2\n2 3 3 3 1\n3 0.25\n").write(str(tmp_path / "HCLG.fst"))
    (tmp_path / "words.txt").write_text(WORDS)
    found = decoder(tmp_path, word_penalty=3).decode(np.diag([-1.0, -2, -4]), 0.1)
    assert (found.acoustic_score, found.language_score) == pytest.approx((-7, -1.75))
