"""The lexicon, language model and graph, as a recogniser finds and keeps them."""

from pathlib import Path

import pytest

from pyspeech.errors import UserError
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.tasks.base.recognition.graph_files import install_graph
from pyspeech.tasks.base.recognition.language_model import check_coverage
from pyspeech.tasks.hybrid.own_targets import OwnTargets


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_a_folder_is_neither_a_lexicon_nor_a_language_model(tmp_path):
    Path("lang").mkdir()
    values = {"targets": {"lexicon": "lang"}, "decode": {"language_model": "lang"}}
    targets = OwnTargets(Experiment(Path("exp"), make_config(values, "conf", tmp_path)), tmp_path)
    with pytest.raises(UserError, match=r"the lexicon .*lang is a folder; give a file"):
        _ = targets.lexicon_file
    del values["targets"]
    targets = OwnTargets(Experiment(Path("exp"), make_config(values, "conf", tmp_path)), tmp_path)
    with pytest.raises(UserError, match=r"the language model .*lang is a folder; give an ARPA"):
        targets.language_model.arpa()


def test_a_graph_without_the_words_of_dev_is_explained_in_sentences(caplog):
    write({"data/dev/text": "u1 one two\n", "graph/words.txt": "<eps> 0\nОкна 1\n"})
    check_coverage(Path("graph"), Path("3-gram.arpa"), Path("data"))
    assert "such as one, two, cannot be recognised, because the graph lacks them." in caplog.text
    assert "Its words come from 3-gram.arpa, and include Окна." in caplog.text


@pytest.mark.parametrize("source", ["new", "final/graph", None])
def test_installing_a_graph_keeps_other_files(source):
    mine = {"phones.txt": "mine", "notes/a": "mine"}
    write({f"final/graph/{name}": text for name, text in mine.items()})
    for folder in ("new", "final/graph"):
        write({f"{folder}/HCLG.fst": folder, f"{folder}/words.txt": folder})
    install_graph(Path("final"), source and Path(source))
    graph = {"HCLG.fst": source, "words.txt": source} if source else {}
    assert contents("final/graph") == mine | graph


@pytest.mark.parametrize("source", [Path("final/graph"), None])
def test_a_linked_graph_is_left_whole(source):
    graph = {"HCLG.fst": "graph", "words.txt": "words"}
    write({f"kaldi/{name}": text for name, text in graph.items()})
    Path("final").mkdir()
    Path("final/graph").symlink_to("../kaldi")
    install_graph(Path("final"), source)
    assert contents("kaldi") == graph
    assert contents("final/graph") == (graph if source else {})
