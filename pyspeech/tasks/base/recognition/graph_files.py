"""The decoding graph in a model's folder."""

import shutil
from pathlib import Path

from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.search.graph_search import TRANSITION_MODEL
from pyspeech.storage import atomic

GRAPH = "graph"
_ADDED_LEXICON = "added_lexicon.txt"
_FILES = (GRAPH_FILE, WORDS_FILE, _ADDED_LEXICON, TRANSITION_MODEL)


def write_added_lexicon(lexicon: Lexicon, graph: Path) -> None:
    """Keep beside a graph the pronunciations that the lexicon of training does not have."""
    if lexicon.pronunciations:
        lexicon.write(graph / _ADDED_LEXICON)


def read_added_lexicon(model: Path) -> Lexicon:
    path = model / GRAPH / _ADDED_LEXICON
    return Lexicon.read_stored(path) if path.exists() else Lexicon({})


def install_graph(model: Path, graph: Path | None, transition_model: Path | None = None) -> None:
    """Copy a graph into a model's folder, with Kaldi's transition model if it is Kaldi's.

    Other files beside the graph stay, and a link to another folder is never followed.
    """
    installed = model / GRAPH
    if installed.is_symlink():
        graph = graph and graph.resolve()
        transition_model = transition_model and transition_model.resolve()
        installed.unlink()
    others = [path for path in installed.glob("*") if path.name not in _FILES]
    if graph is None:
        for name in _FILES:
            (installed / name).unlink(missing_ok=True)
        if installed.exists() and not others:
            installed.rmdir()
        return
    with atomic.building(installed) as folder:
        for path in others:
            if path.is_dir() and not path.is_symlink():
                shutil.copytree(path, folder / path.name, symlinks=True)
            else:
                shutil.copy2(path, folder, follow_symlinks=False)
        for name in (GRAPH_FILE, WORDS_FILE):
            shutil.copyfile(graph / name, folder / name)
        if (graph / _ADDED_LEXICON).exists():
            shutil.copyfile(graph / _ADDED_LEXICON, folder / _ADDED_LEXICON)
        if transition_model:
            shutil.copyfile(transition_model, folder / TRANSITION_MODEL)
