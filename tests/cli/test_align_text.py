"""Aligning text as people type it: punctuated, with unknown, missing or unspoken words."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from inline import run_inline
from pyspeech.api.models import Aligner
from pyspeech.tokens.vocabulary import Vocabulary
from tone_models import CTC, PHONES, SECONDS, SHARED, TIMES, check_ctm


def test_align_keeps_the_texts_spelling_and_times_words_and_phones(
    model, files, text, run, tmp_path
):
    first, second, third = text["test2"]
    words = [f"“{first.title()},", second.upper(), f"{third}!”"]
    (tmp_path / "words").write_text("{} -\r\n{} {}".format(*words), encoding="utf-16")
    command = ("align", model, files["test2"], tmp_path / "words")
    check_ctm(run(*command), "test2", words, TIMES)
    phones = [PHONES[word] for word in text["test2"]]
    check_ctm(run(*command, "--format", "phone-ctm"), "test2", phones, TIMES)


def test_a_lexicon_supplies_a_word_that_the_model_lacks(model, files, text, run, tmp_path):
    words = ["sol", *text["test2"][1:]]
    command = ("align", model, files["test2"], "--text", " ".join(words))
    (tmp_path / "lexicon").write_text("sol ZH\n")
    assert "does not know sol" in run(*command, "--lexicon", tmp_path / "lexicon", status=1)
    (tmp_path / "lexicon").write_text(f"sol {PHONES[text['test2'][0]]}\n")
    check_ctm(run(*command, "--lexicon", tmp_path / "lexicon"), "test2", words, TIMES)


def test_hyphens_join_known_words_and_options_may_precede_files(hybrid, files, text, run, tmp_path):
    (tmp_path / "words").write_text("-".join(text["test2"]), encoding="utf-8")
    output = run("align", hybrid, files["test2"], "--format", "ctm", tmp_path / "words")
    check_ctm(output, "test2", text["test2"], TIMES)
    assert "holds no words" in run("align", hybrid, files["test2"], "--text", "...", status=1)


@pytest.fixture(scope="module")
def talk(files, text, tmp_path_factory):
    """All test utterances in a row, three times: the file, its 72 words and their times."""
    keys, path = sorted(files) * 3, tmp_path_factory.mktemp("talk") / "talk.wav"
    soundfile.write(path, np.concatenate([soundfile.read(files[key])[0] for key in keys]), 8000)
    times = np.vstack([TIMES + SECONDS * number for number in range(len(keys))])
    return path, [word for key in keys for word in text[key]], times


@pytest.mark.parametrize("place", [0, 30, 60])
def test_words_left_out_of_the_text_move_no_distant_word(model, talk, place):
    path, words, times = talk
    kept = np.r_[:place, place + 12 : len(words)]
    found = Aligner(model).file(path, " ".join(words[n] for n in kept)).words
    moved = kept[abs([(word.start, word.end) for word in found] - times[kept]).max(axis=1) > 0.05]
    # With only three words in the language, those beside the gap may also occur within it.
    assert set(moved) <= set(range(place - 3, place + 15))


def test_words_that_are_not_spoken_take_no_time(model, talk, caplog):
    path, words, times = talk
    found = Aligner(model).file(path, " ".join(words + ["grave", "aigu"] * 20)).words
    assert_allclose([(word.start, word.end) for word in found[:71]], times[:71], atol=0.05)
    assert len(found) == 112
    assert sum(word.start == word.end for word in found) == 40
    assert "not heard, and last 0 s" in caplog.text


@pytest.mark.parametrize("between", ["—", "--", "...", "…", "/", "\u200b"])
def test_a_dash_or_an_ellipsis_parts_words(model, files, text, run, between):
    output = run(
        "align",
        model,
        files["test2"],
        "--text",
        "{}{between}{} {}".format(*text["test2"], between=between),
    )
    check_ctm(output, "test2", text["test2"], TIMES)


def test_a_model_that_spells_does_not_join_words_by_its_punctuation(recipe, files, text):
    model = run_inline(
        recipe,
        "letters",
        SHARED + CTC,
        "tokens.kind=characters",
        "train.passes=1",
        "decode.search=greedy",
    )
    # As if the transcripts had had these marks.
    vocabulary = Vocabulary.read(model / "final")
    marks = {"d": "-", "m": ".", "é": "'"}
    tokens = tuple(marks.get(token, token) for token in vocabulary.tokens)
    replace(vocabulary, tokens=tokens).write(model / "final")
    found = Aligner(model).file(files["test0"], "‘ai’--a-g...GU")
    assert [word.word for word in found.words] == ["‘ai’", "a-g", "GU"]
    assert "".join(token.word for token in found.phones) == "aia-ggu"
