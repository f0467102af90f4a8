import numpy as np
import pytest

from ngram_tables import Tables, zipf_text
from pyspeech.errors import UserError
from pyspeech.lm.from_text import build_model

TRAIN = [["GO", "ZOG"], ["GO", "<unk>"]]
LEXICON = ["go", "home", "now", "unsaid", "us"]


@pytest.mark.parametrize(
    ("lexicon", "options", "words"),
    [
        (LEXICON, {}, "HOME NOW UNSAID US"),
        (LEXICON, {"max_unlisted_words": 1}, "HOME NOW UNSAID US YON"),
        (LEXICON, {"cover_lexicon": False}, "HOME NOW"),
        (LEXICON, {"max_words": 6}, "HOME NOW US"),
        (LEXICON, {"max_words": 4}, "NOW"),
        (LEXICON, {"max_words": 1}, ""),
        ([], {"max_unlisted_words": 9}, "HOME NOW YON ZED"),
    ],
)
def test_words_come_from_transcripts_text_and_lexicon(saved, tmp_path, lexicon, options, words):
    text = saved("Go home now\nnow yon yon zed\n")
    build_model([text], TRAIN, [["GO", "DEV"]], lexicon, **options).write(tmp_path / "lm")
    model = Tables.read(tmp_path / "lm")
    model.assert_normalised()
    assert model.words == sorted(["<unk>", "GO", "ZOG", *words.split()])


def test_text_as_people_write_it_gives_the_model_of_clean_text(saved):
    typed, clean = (
        "“Go home,” - Mr. Zog said.\nDon’t! [noise]",
        "GO HOME MR. ZOG SAID\nDON'T [noise]",
    )
    models = [
        build_model([saved(text)], TRAIN, TRAIN, ["mr."], max_unlisted_words=9)
        for text in (typed, clean)
    ]
    assert models[0].words == {*clean.split(), "<unk>"}
    assert models[0].score([clean.split()]) == pytest.approx(models[1].score([clean.split()]))


def test_the_size_is_bounded_and_dev_chooses_the_weights(saved):
    written = list(zipf_text(np.random.default_rng(0), 8, 100))
    text, spoken = saved("\n".join(map(" ".join, written))), [["yes", "no"], ["no"]]
    scores = []
    for dev in (written, spoken):
        model = build_model([text], spoken, dev, [], max_ngrams=60, max_unlisted_words=9)
        assert sum(model.sizes) == 60
        scores.append([model.score(each).sum() for each in (written, spoken)])
    assert scores[0][0] > scores[1][0] and scores[0][1] < scores[1][1]


def test_no_dev_is_refused(saved):
    with pytest.raises(UserError, match="dev set has no transcripts"):
        build_model([saved("a")], TRAIN, [], LEXICON)


FILLER = [f"w{number}" for number in range(20)]


@pytest.mark.parametrize(
    ("spoken", "written", "gained"),
    [
        ("the cat OK", "THE CAT SAT OK", "sat"),
        ("the the The", "The Dog", "dog"),
        ("didn't isn't o’clock", "didn’t o’clock won’t", "won't"),
        ("ışık", "Işık İstanbul Irmak", "istanbul ırmak"),
        ("him", "him—and said,—yes well--no so…then", "and said yes well no so then"),
    ],
)
def test_text_is_spelled_as_most_of_the_transcripts_are(saved, spoken, written, gained):
    train = [spoken.split(), FILLER]
    model = build_model([saved(written)], train, train, [], max_unlisted_words=9)
    assert model.words - {*train[0], *FILLER} == {*gained.split()}


@pytest.mark.parametrize(
    ("spoken", "written", "gained"),
    [("The cat saw Ann", "THE CAT SAW ANN RUN", "run"), ("BİR", "bir iki ılık", "İKİ ILIK")],
)
def test_transcripts_in_mixed_case_or_turkish_capitals(saved, spoken, written, gained):
    train = [spoken.split()]
    model = build_model([saved(written)], train, train, [], max_unlisted_words=9)
    assert model.words - {*train[0]} == {*gained.split()}
