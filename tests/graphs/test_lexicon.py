import contextlib
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
        ("A AH\nB B IY 0.5\n", "line 2: the number 0.5 is among the phones of B"),
        ("a 0.5 a 1\nb 1 a\nc a\n", "line 2: 1 may be a probability or a phone"),
        ("A 25 AH\nB 3 B IY\n", "may be a count or a phone"),
        ("a a\nil i l\nil a\ti l a\n", "line 3: .* a may be part of the word"),
        ("a a\nil i l\nil\xa0a i l a\n", "line 3: .* a may be part of the word"),
        (b"\xd6\xfd\xb2\x7e\6\0\0\0vector", "binary file"),
        ("one,W AH N\ntwo,T UW\n", "begin like one,W, as in a spreadsheet's CSV"),
        ('"one"\t"W AH N"\n"two"\t"T UW"\n', "CSV"),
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


def spelled(path):
    entries = Lexicon.read(path).pronunciations.items()
    return {word: " | ".join(map(" ".join, variants)) for word, variants in entries}


@pytest.mark.parametrize(
    "line",
    [
        "two 1 0.12 1.04 0.97 T UW",
        "two\t1\t0.12\t1.04\t0.97\tT UW",
        "two 1 0.12 1.04 0.97\tT UW",
        "two 0.99 0 2 1 T UW",
        "two 1 0 1 1 T UW",
        "two 1 T UW",
        "two 1. T UW",
        "two 1E+00 T UW",
        "two -0.69 T UW",
        "two (2) T UW",
        "two(2) T UW\t# a number",
    ],
)
@pytest.mark.parametrize("plain", ["one W AH N", "one\tW AH N"])
def test_no_probability_beside_a_plain_line_becomes_a_phone(saved, line, plain):
    assert spelled(saved(f"{plain}\n{line}\n")) == {"one": "W AH N", "two": "T UW"}


@pytest.mark.parametrize(
    "entries",
    [
        {"eux": "2", "oeuf": "9 f", "feu": "f 2"},
        {"oeuf": "9 f", "fa": "f a"},
        {"妈": "m a 1", "马": "m a 3", "一": "1 i"},
        {"a": "1 2 3 4 5", "b": "17 1"},
    ],
    ids=["X-SAMPA", "only first", "tones", "numbered units"],
)
@pytest.mark.parametrize("weights", ["", "1.0", "1 0.12 1.04 0.97"])
def test_numerals_that_are_phones_stay(saved, entries, weights):
    text = "".join(f"{word} {weights} {phones}\n" for word, phones in entries.items())
    assert spelled(saved(text)) == entries


@pytest.mark.parametrize("phrase", ["new york", "vitamin N", "web 2.0", "route 66"])
def test_a_headword_with_a_space_is_left_out_and_named(saved, caplog, phrase):
    assert spelled(saved(f"new\tN UW\n{phrase}\tN UW Y AO K\n")) == {"new": "N UW"}
    assert f"{phrase} (line 2)" in caplog.text


@pytest.mark.parametrize("space", [" ", "\t"])
def test_a_headword_keeps_its_no_break_space(saved, space):
    entries = {"10\xa0000": "T EH N K", "ten\xa0thousand": "T EH N TH", "ten": "T EH N"}
    text = "".join(f"{word}{space}{phones}\n" for word, phones in entries.items())
    assert spelled(saved(text)) == entries


@pytest.mark.parametrize("text", ["妈\u3000m a\n啊\u3000a a\n", "妈 m\ta\n啊 a\ta\n"])
def test_a_lexicon_may_have_its_own_way_of_spacing(saved, text):
    assert spelled(saved(text)) == {"妈": "m a", "啊": "a a"}


PHONES = st.lists(st.sampled_from(["T", "UW1", "a3", "tʰ", "@"]), min_size=1, max_size=5)
WEIGHTS = st.sampled_from([[], ["1"], ["0.5"], ["1e-05"], ["1", "0.12", "1.04", "2"]])


@given(
    entries=st.dictionaries(
        st.text("ab'-.10é语", min_size=1, max_size=4), st.tuples(WEIGHTS, PHONES), min_size=1
    ),
    after_word=st.sampled_from([" ", "\t", "   ", " \t", "(2) "]),
    between=st.sampled_from([" ", "\t"]),
    end=st.sampled_from(["\n", "\r\n", " # note\n", "\n;;; note\n"]),
)
def test_any_mixture_of_formats_gives_the_phones(saved, entries, after_word, between, end):
    lines = (
        word + after_word + between.join([*weights, " ".join(phones)]) + end
        for word, (weights, phones) in entries.items()
    )
    expected = {word: " ".join(phones) for word, (_, phones) in entries.items()}
    assert spelled(saved("".join(lines))) == expected


@given(st.lists(st.sampled_from([*"aB12#\n\n  \t\xa0", "0.5", "(2)", "\ufeff"])).map("".join))
def test_any_text_is_refused_or_has_no_fraction_for_a_phone(saved, text):
    with contextlib.suppress(UserError):
        assert "0.5" not in Lexicon.read(saved(text)).phones


def test_a_models_copy_of_a_lexicon_that_is_now_ambiguous_reads_as_it_was_trained(tmp_path):
    path = tmp_path / "lexicon.txt"
    path.write_text("two 5 T UW\ntwo(2) 7 T AH\n")
    with pytest.raises(UserError, match="a count or a phone"):
        Lexicon.read(path)
    assert Lexicon.read_stored(path).pronunciations == {"two": (("5", "T", "UW"), ("7", "T", "AH"))}


def test_a_stray_tab_between_phones_loses_no_word(saved):
    lexicon = Lexicon.read(saved("one W AH N\nshe SH\tIY\ntwo T\tUW\nten T EH N\n"))
    assert lexicon.pronunciations["she"] == (("SH", "IY"),)
    assert lexicon.pronunciations["two"] == (("T", "UW"),)
