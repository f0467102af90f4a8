import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.cli import main
from pyspeech.errors import UserError
from pyspeech.lm.from_text import build_model
from pyspeech.lm.model import NgramModel
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.base.recognition.settings import ScoreSettings
from pyspeech.tokens.normalisation import Normaliser, normalise


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        (None, "Лось, лось… «ЛОСЬ»!", "лось лось лось"),
        (None, "“Don’t”—the ‘ﬁrst’ well-known co\u00adop", "don't the first well known coop"),
        (None, "Cafe\u0301 Straße ΟΔΟΣ", "café straße οδος"),
        (None, "<s> A <UNK> [Noise], {LAUGH} </s>", "a <UNK> [Noise] {LAUGH}"),
        (None, "3.5, R&D 5€ ♪ 5²", "3.5 r & d 5 € 5 ²"),
        (None, "हिन्दी। น้ำ می\u200cروم؟ col·lecció", "हिन्दी น้ำ می\u200cروم col·lecció"),
        (None, "今日は、ＡＢ。ｶﾞ", "今日は ab ガ"),
        (None, "<b>A</b>&nbsp;b<br>\x1b[32mc\x1b[0m 9℃", "a b c 9 ℃"),
        ("tr", "IŞIK İyi %5", "ışık iyi yüzde beş"),
        ("en", "21st of 1984", "twenty first of nineteen eighty four"),
        (
            "en",
            "1,200.05 or -3%",
            "one thousand two hundred point zero five or minus three percent",
        ),
        ("en", "007, 1,2 and 3-4", "zero zero seven one two and three four"),
        ("de", "1.200,5", "eintausendzweihundert komma fünf"),
        ("fr", "10\u202f000 et 2,5 %", "dix mille et deux virgule cinq pour cent"),
        ("pt-BR", "16", "dezesseis"),
        ("pt-PT", "16", "dezasseis"),
        ("ru", "21% и 22 %", "двадцать один процент и двадцать два процента"),
        ("ru", "3,5", "три запятая пять"),
        ("hi", "२१", "इक्कीस"),
        ("zh", "101，2025年", "一百零一 二零二五 年"),
        ("kk", "3,5", "3,5"),
    ],
)
def test_text_becomes_its_spoken_words(language, written, spoken):
    assert normalise(written, language) == spoken


@given(st.text("aÉİß'’-.,:1 0%$<>[]\u0301\u200c\u200b", max_size=12), st.sampled_from([None, "en"]))
def test_normalising_twice_changes_nothing(text, language):
    once = normalise(text, language)
    assert normalise(once, language) == once


def test_a_number_of_any_length_is_read():
    assert normalise("1" * 5000 + "%", "en") == "one " * 5000 + "percent"


@pytest.mark.parametrize(("code", "cause"), [("english", "not a known"), ("yo", "Yoruba")])
def test_a_language_without_rules_is_refused(code, cause):
    with pytest.raises(UserError, match=cause):
        Normaliser(code)


def test_scoring_normalises_on_request(saved, capsys):
    files = [str(saved("u Il a 10 000 ans.", "ref")), str(saved("u IL A DIX MILLE ANS", "hyp"))]
    for options, rate in (([], "100.00"), (["--normalise", "--language", "fr"], "0.00")):
        assert main(["score", "wer", *files, *options]) == 0
        assert capsys.readouterr().out.startswith(f"%WER {rate} ")
    assert main(["score", "wer", *files, "--language", "fr"]) == 1

    settings = ScoreSettings(normalise=True, language="fr")
    texts = {"u": ["10", "000", "Ans."]}, {"u": ["dix", "mille", "ans"]}
    assert Scorer.of(settings).error_rate(*texts) == 0
    assert settings.fingerprint() != ScoreSettings().fingerprint()
    assert ScoreSettings().fingerprint().keys() == {"unit", "map"}


def test_language_model_text_is_normalised_as_the_transcripts_were(saved, tmp_path):
    text, words = saved("Go—2 well-known ways!\n***\n"), {"go", "two", "well", "known", "ways"}
    options = ["-o", str(tmp_path / "lm"), "--normalise", "--language", "en"]
    assert main(["lm", "estimate", str(text), *options]) == 0
    assert NgramModel.read(tmp_path / "lm").words - {"<UNK>"} == words

    assert Normaliser.of_data(tmp_path) is None
    saved("u Go!", "utt2raw"), saved("u en", "utt2lang")
    spoken, normaliser = [["go"]], Normaliser.of_data(tmp_path)
    model = build_model(
        [text], spoken, spoken, [], max_unlisted_words=9, normalise=normaliser.words
    )
    assert model.words - {"<UNK>"} == words


def test_english_decades_are_plural_years():
    written = "The 1990s, 1920’s and 1800s took 30s"
    spoken = "the nineteen nineties nineteen twenties and eighteen hundreds took thirty s"
    assert normalise(written, "en") == spoken


def test_the_examples_of_the_manual():
    page = (Path(__file__).parents[2] / "docs/importing.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(.+)` \| (?:`(\w\w)`|none) \| `(.+)` \|$", page, re.MULTILINE)
    assert len(rows) == 5
    assert [normalise(text, code or None) for text, code, _ in rows] == [row[2] for row in rows]
