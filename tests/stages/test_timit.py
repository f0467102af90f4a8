"""Stages 0 and 1 of egs/timit, on a generated tree of the corpus's layout."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyspeech import cli
from pyspeech.errors import UserError
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.kaldi.tables import read_table
from recipes import Recipe

TIMIT = Path(__file__).parents[2] / "egs/timit"
LABELS = """
    h# b d g p t k dx q bcl dcl gcl pcl tcl kcl jh ch s sh z zh f th v dh m n ng em en eng nx
    l r w y hh hv el iy ih eh ey ae aa aw ay ah ao oy ow uh uw ux er ax ix axr ax-h pau epi
"""
FOLDED = """
    sil b d g p t k dx vcl vcl vcl cl cl cl jh ch s sh z zh f th v dh m n ng m en ng n
    l r w y hh hh el iy ih eh ey ae aa aw ay ah ao oy ow uh uw uw er ax ix er ax sil epi
"""
# One speaker each of train, dev and the core test set, and one of neither.
SPEAKERS = ["train/dr1/fcjf0", "test/dr1/faks0", "test/dr1/mdab0", "test/dr2/mabw0"]


def write_corpus(folder, case):
    noise = np.random.default_rng(0).normal(0, 0.1, 8000)
    phones = "".join(f"{n * 100} {n * 100 + 100} {p}\n" for n, p in enumerate(LABELS.split()))
    for speaker in SPEAKERS:
        (folder / case(f"timit/{speaker}")).mkdir(parents=True)
        for stem in (f"timit/{speaker}/{sentence}" for sentence in ("sa1", "si648", "sx37")):
            soundfile.write(folder / case(f"{stem}.wav"), noise, 16000, "PCM_16", format="NIST")
            (folder / case(f"{stem}.phn")).write_text(phones)
            (folder / case(f"{stem}.txt")).write_text('0 8000 "Don\'t -- well-read, is he?"\n')
    return folder


def test_upper_case_sphere_files_give_48_phones_and_features(tmp_path):
    recipe = Recipe.copy("timit", tmp_path / "recipe")
    corpus = write_corpus(tmp_path / "LDC é", str.upper)
    output = recipe.run("--corpus", corpus, "--stop-stage", 1, "--nj", 1)
    assert "train has 2 utterances, but TIMIT's has 3696" in output
    data = recipe.folder / "data"
    for name, speaker in (("train", "fcjf0"), ("dev", "faks0"), ("test", "mdab0")):
        assert cli.main(["data", "validate", str(data / name)]) == 0
        ids = f"{speaker}-si648", f"{speaker}-sx37"
        assert read_table(data / name / "text") == dict.fromkeys(ids, " ".join(FOLDED.split()))
    (frames,) = data.glob("fbank-*/test/utt2num_frames")
    assert read_table(frames) == dict.fromkeys(ids, "48")
    lexicon = Lexicon.read(data / "local/lexicon.txt")
    assert lexicon.pronunciations.keys() == set(FOLDED.split())
    assert len(lexicon.phones) == 48


def test_lower_case_files_give_words_without_punctuation(tmp_path):
    recipe = Recipe.copy("timit", tmp_path / "recipe")
    corpus = write_corpus(tmp_path / "corpus", str.lower) / "timit"
    recipe.run("--corpus", corpus, "--stop-stage", 0, "--conf", "conf/characters.yaml")
    assert read_table(recipe.folder / "data/dev/text")["faks0-sx37"] == "don't well read is he"


def test_a_damaged_corpus_is_refused(tmp_path):
    recipe = Recipe.copy("timit", tmp_path / "recipe")
    corpus = write_corpus(tmp_path / "corpus", str.upper)
    phones = corpus / "TIMIT/TRAIN/DR1/FCJF0/SX37.PHN"
    phones.write_text("0 100 h#\n100 200 xx\n")
    with pytest.raises(UserError, match=r"SX37\.PHN, line 2: expected"):
        runpy.run_path(str(TIMIT / "local/0_data.py"))["read_phones"](phones)
    phones.unlink()
    assert "SX37.TXT has no .phn beside it" in recipe.refuse("--corpus", corpus)


def test_the_map_scores_39_classes_and_no_pauses():
    path = TIMIT / "conf/phones-39.map"
    mapped = {phone: rest for phone, *rest in map(str.split, path.read_text().splitlines())}
    assert mapped.pop("sil") == mapped.pop("SIL") == []
    assert mapped.keys() == set(FOLDED.split()) - {"sil"}
    assert len({target for (target,) in mapped.values()}) == 39
