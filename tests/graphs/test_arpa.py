import gzip

import pytest

from pyspeech.errors import UserError
from pyspeech.graphs.arpa import Model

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
def test_reads_a_model_however_it_was_saved(saved, content):
    assert Model.read(saved(content)) == Model(
        {("<s>",): -99, ("</s>",): -0.5, ("7",): -0.2, ("<s>", "7"): -0.1}, {("<s>",): -0.25}
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "ARPA format"),
        ("\\end\\", "", "cut short"),
        ("-0.2 7", "-0,2 7", "line 8: expected a log probability"),
        ("-0.2 7", "nan 7", "line 8: expected"),
        ("-0.2 7", "-0.2 7 0 0", "line 8: expected"),
        ("-0.2 7", "0.2 7", "line 8: .* positive"),
        ("-0.2 7", "-0.2 </s>", "line 8: .* twice"),
        ("<s> 7", "<s>", "line 11: expected .* 2-gram"),
        ("<s> 7", "<s> 8", "line 11: 8 is not among"),
        ("\\2-grams", "\\3-grams", "line 10: .* 'ngram 3=COUNT'"),
        ("1=3", "1=2", "line 2: 2 1-grams are declared, but 3"),
        ("-0.5 </s>", "", "no sentence can end"),
    ],
)
def test_faults_are_named(saved, old, new, message):
    with pytest.raises(UserError, match=message):
        Model.read(saved(ARPA.replace(old, new)))


def test_vocabulary_of_an4(an4):
    words = Model.read(an4 / "etc/an4.lm").words
    assert len(words) == 105
    assert {"<UNK>", "A", "ZERO"} <= words
