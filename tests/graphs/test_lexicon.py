import gzip

import pytest

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon import Lexicon, plain_phone

PLAIN = "A AH\nA EY\nCAFÉ K AE F EY\n"
ENTRIES = {"A": (("AH",), ("EY",)), "CAFÉ": (("K", "AE", "F", "EY"),)}


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN + PLAIN,
        "A 1.0 AH\nA 2.5e-01 EY\nCAFÉ 1 K AE F EY\n",
        "A 1 AH\nA 1 EY\nCAFÉ 1 K AE F EY\n",
        "A\t0.99\t0.1\t1.2\t0.9\tAH\nA\tEY\nCAFÉ\tK AE F EY\n",
        ";;; notes\nA      AH\nA(2)   EY\n# more\nCAFÉ K AE F EY # french",
        PLAIN.replace("É", "E\u0301").replace(" ", "\xa0"),
        PLAIN.replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN.encode(), mtime=0),
    ],
)
def test_every_format_gives_the_same_entries(saved, content):
    assert Lexicon.read(saved(content)).pronunciations == ENTRIES


def test_punctuation_may_begin_a_word(saved):
    lexicon = Lexicon.read(saved("#HASH H\n;SEMI S\n(PAREN P\n(1) W\n"))
    assert list(lexicon.pronunciations) == ["#HASH", ";SEMI", "(PAREN", "(1)"]


def test_numbers_may_be_phones(saved):
    assert Lexicon.read(saved("a 1 2\nb 2 1\n"), strip_stress=True).pronunciations == {
        "a": (("1", "2"),),
        "b": (("2", "1"),),
    }


def test_stripping_stress_merges_variants(saved):
    path = saved("a AH0\na(2) AH1\n")
    assert Lexicon.read(path).phones == ("AH0", "AH1")
    assert Lexicon.read(path, strip_stress=True).pronunciations == {"a": (("AH",),)}


def test_silence_has_one_name(saved):
    assert Lexicon.read(saved("!SIL sil\n<sil> SIL\n")).phones == ("SIL",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("A AH\n\nB\n", "line 3: B has no phones"),
        ("A 1.0 AH\nB 1.0\n", "line 2: B has no phones"),
        (";;; nothing\n", "empty"),
        (PLAIN.encode("latin-1"), "line 3"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(UserError, match=message):
        Lexicon.read(saved(content))


def test_words_are_found_exactly_before_ignoring_case():
    lexicon = Lexicon({"us": (("AH", "S"),), "US": (("Y", "UW"),), "we": (("W", "IY"),)})
    assert lexicon.for_words(["US", "Us", "WE", "THEY"]).pronunciations == {
        "US": (("Y", "UW"),),
        "Us": (("AH", "S"), ("Y", "UW")),
        "WE": (("W", "IY"),),
    }


def test_the_unknown_word_is_garbage_unless_it_has_an_entry():
    assert Lexicon(ENTRIES).with_unknown("<unk>").pronunciations["<unk>"] == (("SPN",),)
    assert Lexicon(ENTRIES).with_unknown("A").pronunciations == ENTRIES


def test_writes_kaldis_format(tmp_path):
    Lexicon(ENTRIES).write(tmp_path / "lexicon.txt")
    assert (tmp_path / "lexicon.txt").read_bytes() == PLAIN.encode()


def test_tones_are_not_taken_for_stress(tmp_path):
    (tmp_path / "lexicon").write_text("妈 m a1\n麻 m a2\n马 m a3\n", encoding="utf-8")
    assert Lexicon.read(tmp_path / "lexicon", strip_stress=True).phones == ("a1", "a2", "a3", "m")


@pytest.mark.parametrize("word", ["oh", "OH"])
def test_a_words_own_phones_are_the_same_in_any_case(word):
    lexicon = Lexicon({word: (("OW",),), "o": (("OW",),)}).with_own_phones(["Oh"])
    assert lexicon.pronunciations == {word: (("OW:OH",),), "o": (("OW",),)}
    assert plain_phone("OW:OH", word) == "OW"
