import random
import re
import subprocess

import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi.tables import read_transcripts, write_table
from pyspeech.scoring.wer import character_score, score


def run_kaldi(program, options, folder, references, hypotheses):
    for name, transcripts in (("ref", references), ("hyp", hypotheses)):
        write_table(folder / name, {key: " ".join(words) for key, words in transcripts.items()})
    command = [program, *options, "--mode=all", "ark:ref", "ark:hyp"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def random_transcripts(seed, count):
    draw = random.Random(seed)
    return {f"u{i}": draw.choices("abcd", k=draw.randrange(9)) for i in range(count)}


def test_a_worked_example():
    result = score(
        {"u1": ["a", "b", "c", "d"], "u2": ["e"], "u3": []},
        {"u1": ["a", "x", "c"], "u2": ["e"], "u3": ["y", "z"]},
    )
    assert (result.insertions, result.deletions, result.substitutions) == (2, 1, 1)
    assert (result.errors, result.words, result.wer) == (4, 5, 80.0)
    assert result.ser == pytest.approx(200 / 3)


@pytest.mark.parametrize(
    ("references", "hypotheses"),
    [
        (random_transcripts(0, 500), random_transcripts(1, 500)),
        (random_transcripts(2, 50), random_transcripts(3, 40)),
        (random_transcripts(4, 40), random_transcripts(5, 50)),
        ({f"u{i}": ["a"] for i in range(4000)}, {f"u{i}": ["a"] * (i > 2) for i in range(4000)}),
    ],
    ids=["random", "missing hypotheses", "extra hypotheses", "a tie in rounding"],
)
def test_the_lines_are_those_of_compute_wer(kaldi_bin, tmp_path, references, hypotheses):
    expected = run_kaldi(kaldi_bin / "compute-wer", ["--text"], tmp_path, references, hypotheses)
    assert score(references, hypotheses).kaldi_lines() + "\n" == expected


def test_kaldis_an4_hypotheses_get_kaldis_score(an4, kaldi_an4):
    references = {}
    transcription = (an4 / "etc" / "an4_test.transcription").read_text()
    for words, name, speaker, take in re.findall(r"(.*)\((\w+)-(\w+)-(\w+)\)", transcription):
        references[f"{speaker}-{name}-{take}"] = words.split()
    lines = score(references, read_transcripts(kaldi_an4 / "test.hyp")).kaldi_lines()
    assert lines.splitlines()[:2] == [
        "%WER 6.21 [ 48 / 773, 10 ins, 1 del, 37 sub ]",
        "%SER 29.23 [ 38 / 130 ]",
    ]


def test_a_missing_hypothesis_counts_as_deletions_with_a_warning(caplog):
    result = score({"u1": ["a"], "u2": ["b", "c"]}, {"u1": ["a"], "u3": ["d"]})
    assert (result.deletions, result.errors) == (2, 2)
    assert "count as deletions: u2" in caplog.text
    assert "not scored: u3" in caplog.text


def test_symbols_accents_and_unicode_spaces_make_no_errors():
    result = score(
        {"u1": ["<s>", "caf\u00e9", "au", "lait", "</s>"]},
        {"u1": ["<sos/eos>", "cafe\u0301\u3000au", "<blank>", "lait", "<eps>"]},
    )
    assert (result.errors, result.words) == (0, 3)


def test_characters_are_scored_without_spaces():
    result = character_score({"u1": ["kit", "ten", "</s>"]}, {"u1": ["sitting"]})
    assert (result.words, result.substitutions, result.insertions, result.errors) == (6, 2, 1, 3)


@pytest.mark.parametrize("references", [{}, {"u1": []}])
def test_references_without_words_are_refused(references):
    with pytest.raises(UserError, match="no words"):
        score(references, {"u1": ["a"]})


def test_the_interval_is_the_binomial_one_for_single_words():
    references = {f"u{i}": ["a"] for i in range(400)}
    result = score(references, {f"u{i}": ["b" if i < 80 else "a"] for i in range(400)})
    margin = 196 * (0.2 * 0.8 / 400) ** 0.5
    assert result.interval() == pytest.approx((20 - margin, 20 + margin), abs=0.3)
    assert result.interval() == result.interval()


def test_the_interval_agrees_with_compute_wer_bootci(kaldi_bin, tmp_path):
    pair = random_transcripts(0, 300), random_transcripts(1, 300)
    output = run_kaldi(kaldi_bin / "compute-wer-bootci", [], tmp_path, *pair)
    expected = [float(bound) for bound in re.search(r"\[ (\S+), (\S+) \]", output).groups()]
    assert score(*pair).interval() == pytest.approx(expected, abs=0.5)
