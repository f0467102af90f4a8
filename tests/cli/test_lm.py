import gzip
from pathlib import Path

import pytest

from ngram_tables import Tables
from pyspeech.cli import main
from pyspeech.lm import text

TEXT = "CAFÉ NOIR\nTHÉ NOIR\nTHÉ\n"


def lm(line):
    return main(["lm", *line.split()])


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("text", TEXT)
    assert lm("estimate text --order 2 -o lm") == 0


@pytest.mark.parametrize(
    ("contents", "option"),
    [
        ([TEXT.replace("\n", " \r\n\r\n").encode("utf-16")], ""),
        ([gzip.compress(TEXT.encode("utf-8-sig"), mtime=0)], ""),
        ([TEXT.replace("É", "E\u0301").replace(" ", "\xa0").strip()], ""),
        (["<s> THÉ </s>", "CAFÉ\tNOIR\nTHÉ NOIR"], ""),
        (["b CAFÉ NOIR\na THÉ NOIR\nc THÉ\n"], "--kaldi-text"),
    ],
    ids=["utf-16", "gzip", "decomposed", "two files", "kaldi"],
)
def test_text_gives_one_model_however_it_was_saved(contents, option):
    names = "ab"[: len(contents)]
    for name, content in zip(names, contents, strict=True):
        save(name, content)
    assert lm(f"estimate {' '.join(names)} --order 2 -o again.gz {option}") == 0
    assert gzip.decompress(Path("again.gz").read_bytes()) == Path("lm").read_bytes()


@pytest.mark.parametrize(
    ("words", "unknown"),
    [
        ("thé\nnoir\nvert\n", "<UNK>"),
        (";;; CMUdict\nthé T EY1\nthé(2) T IY1\nnoir N W AA1 R\nvert V EH1 R\n", "<UNK>"),
        ("<eps> 0\n<unk> 1\nTHÉ 2\nNOIR 3\nVERT 4\n#0 5\n<s> 6\n</s> 7\n", "<unk>"),
    ],
)
def test_a_vocabulary_is_covered_in_the_case_of_the_text(words, unknown):
    save("words", words)
    assert lm("estimate text --vocabulary words -o out") == 0
    model = Tables.read(Path("out"))
    assert model.words == [unknown, "NOIR", "THÉ", "VERT"]
    assert ("<s>", unknown, "NOIR") in model.probabilities


def test_perplexity_is_one_line(capsys):
    save("lm", Tables({("</s>",): -1, ("THÉ",): -2, ("NOIR",): -3}, {}).arpa())
    assert lm("perplexity lm text") == 0
    assert capsys.readouterr().out == (
        f"perplexity {10 ** (13 / 7):.2f}, log10 probability -13.00, "
        "sentences 3, words 5, unknown 1 (20.00%)\n"
    )


def test_the_weights_that_dev_chose_can_be_given_again(capsys):
    save("other", "VIN ROUGE\n")
    save("dev", "u1 THÉ NOIR\nu2 VIN\n")
    assert lm("estimate other -o wine") == lm("mix lm wine --dev dev --kaldi-text -o chosen") == 0
    weights = capsys.readouterr().err.partition("Weights: ")[2].splitlines()[0]
    assert lm(f"mix lm wine --weights {weights} -o given") == 0
    chosen, given = (Tables.read(Path(name)).probabilities for name in ("chosen", "given"))
    assert given == pytest.approx(chosen, abs=1e-3)


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("prune lm --max-ngrams 7", 7),
        ("prune lm --max-ngrams 8 --text text", 8),
        ("prune lm --threshold 10 --max-ngrams 7", 5),
        ("estimate text --order 2 --min-counts 2", 7),
    ],
)
def test_models_are_made_smaller(line, size):
    assert lm(f"{line} -o out") == 0
    assert len(Tables.read(Path("out")).probabilities) == size


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("estimate absent -o out", "no such file: absent"),
        ("estimate text empty -o out", "empty: no words"),
        ("estimate text --vocabulary empty -o out", "empty: no words"),
        ("estimate latin -o out", "latin, line 1, column 4: expected UTF-8"),
        ("estimate lm -o out", "lm, line 1: \\data\\ begins an ARPA model"),
        ("estimate text --kaldi-text -o out", "THÉ is listed twice"),
        ("estimate text text text -o out", "the limit of 30 words"),
        ("estimate text -o text", "text is an input, and would be replaced"),
        ("estimate text -o no/out", "there is no folder no"),
        ("estimate text -o .", "not a plain file"),
        ("prune lm -o out", "say how far"),
        ("prune lm --threshold nan -o out", "zero or more"),
        ("mix lm lm --weights 1 -o out", "each of the 2 models"),
        ("perplexity text text", "give a language model in ARPA format"),
    ],
)
def test_faults_get_one_message_and_write_nothing(monkeypatch, capsys, line, message):
    monkeypatch.setattr(text, "MAX_WORDS", 30)
    save("empty", "\n")
    save("latin", TEXT.encode("latin-1"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert lm(line) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("content", "line", "warning"),
    [
        ("".join(f"u{n} THÉ\n" for n in range(20)), "estimate odd -o out", "--kaldi-text"),
        (TEXT.lower(), "perplexity lm odd", "its case and punctuation"),
        ("THÉ, THÉ", "estimate odd --vocabulary text -o out", "50% of the text's words"),
    ],
)
def test_text_that_was_likely_meant_otherwise_gets_a_warning(capsys, content, line, warning):
    save("odd", content)
    assert lm(line) == 0
    assert warning in capsys.readouterr().err
