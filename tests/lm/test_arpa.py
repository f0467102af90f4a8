import contextlib
import gzip
import subprocess
from itertools import product

import kaldifst
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngram_tables import Tables
from pyspeech.errors import UserError
from pyspeech.lm import arpa
from pyspeech.lm.model import NgramModel

ARPA = r"""\data\
ngram 1=3
ngram 2=1

\1-grams:
-99 <s> -0.25
-0.5 </s>
-0.2 7

\2-grams:
-0.1 <s> 7
\end\
"""
PROSE = "The model starts at \\data\\\nngram 1=count\n\\1-grams:\nprobability word\n\n"


@pytest.mark.parametrize(
    "content",
    [
        ARPA,
        PROSE + ARPA + "Regards\n",
        ARPA.replace("=", " =  ").replace(" ", "\t"),
        ARPA.replace("1=3", "1=30"),
        ARPA.replace("\n", "\r\n").encode("utf-8-sig"),
        ARPA.encode("utf-16"),
        gzip.compress(ARPA.encode(), mtime=0),
    ],
    ids=["plain", "prose", "spaces", "words removed", "windows", "utf-16", "gzip"],
)
def test_reads_a_model_however_it_was_saved(saved, tmp_path, content):
    assert arpa.is_arpa(saved(content))
    assert Tables.of(NgramModel.read(saved(content)), tmp_path) == Tables(
        {("<s>",): -99, ("</s>",): -0.5, ("7",): -0.2, ("<s>", "7"): -0.1}, {("<s>",): -0.25}
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "ARPA format"),
        ("\\end\\", "", "cut short"),
        ("-0.2 7", "-0,2 7", "line 8: expected a log probability"),
        ("-0.2 7", "-0.2\xa07", r"line 8: expected .*: -0.2<U\+00A0>7"),
        ("-0.2 7", "nan 7", "line 8: expected"),
        ("-0.2 7", "-0.2 7 0 0", "line 8: expected"),
        ("-0.2 7", "0.2 7", "line 8: .* positive"),
        ("-0.2 7", "-0.2 </s>", "line 8: .* twice"),
        ("<s> 7", "<s>", "line 11: expected .* 2-gram"),
        ("<s> 7", "<s> 8", "line 11: 8 is not among"),
        ("\\2-grams", "\\3-grams", "line 10: .* 'ngram 3=COUNT'"),
        ("1=3", "1=2", "line 2: 2 1-grams are declared, but 3"),
        ("-0.2 7", "-0.2 7 1e300", "line 8: expected"),
        ("2=1", "65=1", "line 3: the order is above the limit of 64"),
        ("2=1", "2=200000000", "line 3: .* the limit of 200,000,000"),
        ("-0.5 </s>", "", "no sentence can end"),
    ],
)
def test_faults_are_named(saved, old, new, message):
    with pytest.raises(UserError, match=message):
        NgramModel.read(saved(ARPA.replace(old, new)))


def test_vocabulary_of_an4(an4):
    words = NgramModel.read(an4 / "etc/an4.lm").words
    assert len(words) == 105
    assert {"<UNK>", "A", "ZERO"} <= words


SPACED = ["10\xa0000", "ten\xa0thousand", "1\u202f000", "语\u3000音", "a\x85b", "a\x1cb", "so\xa0"]


def with_words(words):
    rows = "".join(f"-0.2\t{word}\n" for word in words)
    model = ARPA.replace("1=3", f"1={3 + len(words)}").replace("-0.2 7\n", f"-0.2 7\n{rows}")
    return model.replace("<s> 7", f"<s> {words[0]}")


def test_only_spaces_and_tabs_end_a_word(saved, tmp_path):
    model = Tables.of(NgramModel.read(saved(with_words(SPACED))), tmp_path)
    assert set(model.words) == {"7", *SPACED}
    assert model.probabilities["<s>", "10\xa0000"] == -0.1
    assert model.backoffs == {("<s>",): -0.25}


def test_words_are_those_of_arpa2fst(saved, tmp_path, kaldi_bin):
    path, symbols = saved(with_words(SPACED)), tmp_path / "words.txt"
    command = [kaldi_bin / "arpa2fst", f"--write-symbol-table={symbols}", path, tmp_path / "G.fst"]
    subprocess.run(command, check=True, capture_output=True)
    kaldis = {line.split(b"\t")[0].decode() for line in symbols.read_bytes().splitlines()}
    assert NgramModel.read(path).words == kaldis - {"<eps>", "<s>", "</s>"}


def test_a_compiled_model_is_called_one(tmp_path):
    kaldifst.compile("0 1 1 1\n1\n").write(str(tmp_path / "G.fst"))
    with pytest.raises(UserError, match=r"G\.fst: .* binary file; give .* in ARPA format"):
        NgramModel.read(tmp_path / "G.fst")


LOGS = st.integers(-40, -1).map(lambda eighths: eighths / 8)


@st.composite
def models(draw):
    spellings = st.text("a0-.%{\\#é语\xa0\u3000", min_size=1, max_size=4)
    words = ["</s>", *draw(st.lists(spellings, min_size=1, max_size=5))]
    longer = st.lists(st.sampled_from(words), min_size=2, max_size=3).map(tuple)
    ngrams = [*((word,) for word in words), *draw(st.lists(longer, max_size=5))]
    backoffs = draw(st.dictionaries(st.sampled_from(ngrams), LOGS))
    return Tables({ngram: draw(LOGS) for ngram in ngrams}, backoffs)


@given(
    model=models(),
    space=st.sampled_from([" ", "\t", " \t "]),
    newline=st.sampled_from(["\n", "\r\n", " \n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_model_reads_back(saved, tmp_path, model, space, newline, encoding):
    text = model.arpa().replace("\t", " ").replace(" ", space).replace("\n", newline)
    read = Tables.of(NgramModel.read(saved(text.encode(encoding))), tmp_path)
    assert model.probabilities.items() <= read.probabilities.items()
    # The histories that were filled in change no probability.
    for ngram in product([*model.words, "</s>"], repeat=model.order):
        assert read.probability(*ngram) == pytest.approx(model.probability(*ngram), rel=1e-4)


@given(place=st.integers(0, len(ARPA)), cut=st.integers(0, 9), junk=st.binary(max_size=4))
def test_a_damaged_model_is_refused_or_still_ends_sentences(saved, place, cut, junk):
    content = ARPA.encode()
    with contextlib.suppress(UserError):
        model = NgramModel.read(saved(content[:place] + junk + content[place + cut :]))
        assert model.levels[0].probabilities[model.ids["</s>"]] <= 1e-3


def test_faults_are_placed_across_blocks(saved, monkeypatch):
    monkeypatch.setattr(arpa, "_BLOCK", 2)
    bigrams = "-1 <s> 7\n-1 7 7\n\n-1 7 </s>\n-1 <s> </s>\n-2 7 7"
    with pytest.raises(UserError, match="line 16: this n-gram is listed twice: 7 7"):
        NgramModel.read(saved(ARPA.replace("2=1", "2=5").replace("-0.1 <s> 7", bigrams)))


def test_an_empty_order_and_a_history_without_its_word_are_dropped(saved):
    content = ARPA.replace("2=1", "2=1\nngram 3=0").replace("<s> 7", "8 7\n\\3-grams:")
    assert NgramModel.read(saved(content)).sizes == [3]


def test_a_start_that_is_only_a_history_becomes_a_unigram(saved):
    model = NgramModel.read(saved(ARPA.replace("-99 <s> -0.25\n", "")))
    assert model.score([["7"]]) == pytest.approx([-0.1 - 0.5])


def test_a_name_that_ends_in_gz_is_gzipped_the_same_every_time(saved, tmp_path):
    model = NgramModel.read(saved(ARPA))
    for name in ("lm.arpa", "a.gz", "b.gz"):
        model.write(tmp_path / name)
    zipped = (tmp_path / "a.gz").read_bytes()
    assert gzip.decompress(zipped) == (tmp_path / "lm.arpa").read_bytes()
    assert zipped == (tmp_path / "b.gz").read_bytes() and zipped[4:8] == bytes(4)  # No time.


@pytest.mark.parametrize(
    ("content", "expected"),
    [("", False), ("THE \\data\\ LINE\nngram 1=2\n", False), (ARPA.replace("\\data\\", ""), True)],
)
def test_text_is_told_from_a_faulty_model(saved, content, expected):
    assert arpa.is_arpa(saved(content)) == expected
