"""Long and imperfect transcripts, on words that are tones. The fixtures are in conftest.py."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from inline import run_inline
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.validate import validate
from tone_models import HYBRID, SECONDS, SHARED, TIMES

SENTENCES = 110
DROPPED = range(40, 46)
# The speech never has one word so often in a row.
UNSPOKEN = ["aigu"] * 30


@pytest.fixture(scope="module")
def hybrid(recipe):
    """Like real words, its words cannot be squeezed into a frame."""
    settings = "targets.states_per_phone=5", "train.passes=4"
    return run_inline(recipe, "long_words", SHARED + HYBRID, *settings)


@pytest.fixture(scope="module")
def book(recipe, tmp_path_factory):
    """132 s in one recording: its directory, the spoken words, and the times of their middles."""
    folder, data = tmp_path_factory.mktemp("book"), DataDir.read(recipe / "data/train")
    keys = np.random.default_rng(0).choice(data.utterances, SENTENCES)
    sound = np.concatenate([soundfile.read(data.wav[key])[0] for key in keys])
    soundfile.write(folder / "book.wav", sound, 8000)
    sentences = [data.text[key].split() for key in keys]
    text = [[] if number in DROPPED else words for number, words in enumerate(sentences)]
    text[80] = UNSPOKEN + text[80]
    text[15] = ["Sol,", *text[15]]
    tables = {"book": " ".join(word.title() for words in text for word in words)}
    wav, other = {"book": str(folder / "book.wav")}, {"spk2gender": {"ann": "f"}}
    other["utt2dur"] = {"book": "132"}
    DataDir({"book": "ann"}, tables, wav, other=other).write(folder / "data")
    middles = np.concatenate([TIMES.mean(axis=1) + SECONDS * n for n in range(SENTENCES)])
    return folder / "data", np.concatenate(sentences), middles


def kept_words(folder, spoken, middles):
    """Check that each segment has exactly the words that are said in it, and give their places."""
    assert validate(folder).valid
    data, kept = DataDir.read(folder), []
    for key, segment in data.segments.items():
        places = range(*middles.searchsorted([segment.start, segment.end]))
        assert data.text[key].split() == list(spoken[places])
        kept += places
    return kept


def test_align_marks_what_differs_in_a_long_recording(model, book, run):
    assert "--skip-unknown" in run("align", model, book[0], status=1)
    output = run("align", model, book[0], "--skip-unknown", "--format", "json")
    [found] = json.loads(output)["utterances"]
    unknown, untranscribed, unspoken = found["mismatches"]
    assert (unknown["kind"], unknown["text"], unknown["words"]) == ("unknown", "Sol,", [45, 46])
    assert untranscribed["kind"] == "untranscribed"
    assert [untranscribed["start"], untranscribed["end"]] == pytest.approx([48.15, 55.05], abs=1.3)
    assert (unspoken["kind"], unspoken["text"].lower().split()) == ("unspoken", UNSPOKEN)
    assert unspoken["start"] == unspoken["end"] == pytest.approx(96, abs=2)


def test_segment_keeps_what_is_transcribed_and_spoken(model, book, run, tmp_path):
    folder, spoken, middles = book
    output = run("data", "segment", model, folder, tmp_path / "out", "--max-seconds", 5)
    kept = kept_words(tmp_path / "out", spoken, middles)
    assert len(kept) > 0.9 * 3 * (SENTENCES - len(DROPPED))
    assert f"{len(kept)} of 343 words" in output
    assert {place // 3 for place in kept}.isdisjoint(DROPPED[1:-1])
    data = DataDir.read(tmp_path / "out")
    assert all(1 < each.end - each.start <= 5.001 for each in data.segments.values())
    assert data.other == {"spk2gender": {"ann": "f"}}
    assert "unspoken" in (tmp_path / "out/mismatches.txt").read_text(encoding="utf-8")
    assert "is not empty" in run("data", "segment", model, folder, tmp_path / "out", status=1)


@pytest.fixture
def spoiled(recipe, text, tmp_path):
    data = DataDir.read(recipe / "data/test")
    other = next(word for word in ("grave", "aigu") if word not in text["test0"])
    wrong = {
        "test0": [text["test0"][0], other, text["test0"][2]],
        "test1": text["test1"][:1],
        "test2": [*text["test2"], "sol"],
        "test3": [],
        "test4": text["test4"] * 40,
    }
    texts = data.text | {key: " ".join(words) for key, words in wrong.items()}
    replace(data, text=texts).write(tmp_path / "spoiled")
    return tmp_path / "spoiled"


def test_check_ranks_wrong_transcripts_first_and_copies_the_others(model, spoiled, run, tmp_path):
    output = run("data", "check", model, spoiled, "--clean", tmp_path / "clean", "--max-doubt", 0.4)
    rows = [line.split() for line in output.splitlines()]
    assert [float(row[1]) for row in rows] == sorted((float(row[1]) for row in rows), reverse=True)
    kinds = {row[0]: row[2] for row in rows[:5]}
    assert kinds.pop("test0") in ("different", "untranscribed")
    assert [kinds[f"test{n}"] for n in (1, 2, 3, 4)] == [
        *("untranscribed", "unknown", "untranscribed", "unspoken")
    ]
    assert DataDir.read(tmp_path / "clean").utterances == ["test5", "test6", "test7"]


def test_nothing_is_written_if_nothing_is_trusted(hybrid, spoiled, run, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(8000), 8000)
    DataDir({"a": "a"}, {"a": "aigu"}, {"a": str(tmp_path / "silence.wav")}).write(tmp_path / "in")
    out = tmp_path / "out"
    assert "nothing could be" in run("data", "segment", hybrid, tmp_path / "in", out, status=1)
    assert "is clean" in run("data", "check", hybrid, tmp_path / "in", "--clean", out, status=1)
    assert not out.exists()


def test_faults_are_refused_before_a_model_is_opened(spoiled, run, tmp_path):
    segment = ("data", "segment", "absent", spoiled)
    assert "must be longer" in run(*segment, tmp_path / "out", "--max-seconds", 0.5, status=1)
    assert "holds the input" in run(*segment, spoiled, status=1)
    transcribe = ("transcribe", "absent", spoiled, "--data-dir")
    assert "holds the input" in run(*transcribe, spoiled, status=1)
    assert "the only output" in run(*transcribe, tmp_path / "out", "--format=ctm", status=1)
    (spoiled / "text").unlink()
    assert "has no `text`" in run("data", "check", "absent", spoiled, status=1)


def test_a_language_spells_out_numbers(hybrid, files, text, run, tmp_path):
    (tmp_path / "lexicon").write_text(f"deux {text['test0'][0][0].upper()}\n")
    words = ("--text", "2, " + " ".join(text["test0"][1:]), "--lexicon", tmp_path / "lexicon")
    output = run("align", hybrid, files["test0"], *words, "--language", "fr", "--format", "srt")
    assert output.splitlines()[2].split() == ["deux", *text["test0"][1:]]


def test_transcribe_writes_its_confident_words_as_a_directory(model, book, run, tmp_path):
    folder, spoken, middles = book
    command = ("transcribe", model, folder.parent / "book.wav", "--data-dir")
    run(*command, tmp_path / "out", "--min-confidence", 0.5)
    assert len(kept_words(tmp_path / "out", spoken, middles)) > 0.9 * len(spoken)


def test_transcribe_leaves_out_what_it_is_not_sure_of(hybrid, recipe, run, tmp_path):
    command = ("transcribe", hybrid, recipe / "data/test", "--data-dir", tmp_path / "out")
    assert "lower --min-confidence" in run(*command, "--min-confidence", 1, status=1)
    run(*command, "--min-confidence", 0)
    source, written = DataDir.read(recipe / "data/test"), DataDir.read(tmp_path / "out")
    assert validate(tmp_path / "out").valid and written.wav == source.wav
    assert {written.segments[key].recording: words for key, words in written.text.items()} == (
        source.text
    )
