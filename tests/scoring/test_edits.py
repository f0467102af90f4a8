"""Edits are the same whichever library finds them, and long utterances are scored."""

import random
import runpy
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.errors import UserError
from pyspeech.scoring import edits, wer

WORDS = st.lists(st.sampled_from(["a", "b", "ab", "é"]), max_size=12)


def by_the_table(reference, hypothesis):
    row = list(range(len(hypothesis) + 1))
    for said in reference:
        above, row = row, [row[0] + 1]
        for place, heard in enumerate(hypothesis):
            row.append(min(above[place] + (said != heard), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


@pytest.fixture(params=["editdistance", "rapidfuzz"])
def count_errors(request, monkeypatch):
    """The function as it is with `editdistance` installed, and as it is without."""
    if request.param == "editdistance":
        pytest.importorskip("editdistance")
    else:
        monkeypatch.setitem(sys.modules, "editdistance", None)
    module = runpy.run_path(edits.__file__)
    assert module["_short_distance"].__module__.startswith(request.param)
    return module["count_errors"]


@given(WORDS, WORDS)
def test_the_total_is_the_least_number_of_edits(count_errors, reference, hypothesis):
    assert count_errors(reference, hypothesis) == by_the_table(reference, hypothesis)
    letters = "".join(reference), "".join(hypothesis)
    assert count_errors(*letters) == by_the_table(*letters)


def test_words_with_one_hash_are_still_different(count_errors):
    class Colliding(str):
        def __hash__(self):
            return 1

    assert count_errors([Colliding("one")], [Colliding("two")]) == 1


@given(WORDS, WORDS)
def test_the_way_for_long_utterances_finds_a_best_alignment(monkeypatch, reference, hypothesis):
    monkeypatch.setattr(edits, "_SHORT_LENGTH", 0)
    monkeypatch.setattr(edits, "_KALDI_COUNTS_LENGTH", 0)
    pairs, counts = edits.pair_up(reference, hypothesis), edits.count_edits(reference, hypothesis)
    assert [said for said, _ in pairs if said] == reference
    assert [heard for _, heard in pairs if heard] == hypothesis
    wrong = sum(said != heard for said, heard in pairs)
    assert wrong == counts.errors == by_the_table(reference, hypothesis)
    assert counts.insertions - counts.deletions == len(hypothesis) - len(reference)


def test_the_rate_alone_is_that_of_the_whole_score():
    references, hypotheses = {"u": ["kit", "ten", "</s>"], "v": ["ab"]}, {"u": ["sitting"]}
    assert wer.error_rate(references, hypotheses) == 100
    assert wer.error_rate(references, hypotheses, characters=True) == 100 * (3 + 2) / 8


def test_an_utterance_over_the_limit_is_refused_by_name():
    references, hypotheses = {"talk": ["a" * 200_001]}, {"talk": ["b" * 200_000]}
    with pytest.raises(UserError, match=r"talk is too long .* 200,001 characters .* 200,000 by"):
        wer.character_score(references, hypotheses)
    assert wer.character_score(references, {}).deletions == 200_001


@pytest.fixture
def talk(tmp_path):
    """20,000 words of 5 letters. Of each hundred, one is replaced, one lost and one added."""
    draw = random.Random(0)
    reference = ["".join(draw.choices("abcdefghijklm", k=5)) for _ in range(20_000)]
    changes = {10: lambda word: ["zzzzz"], 40: lambda word: [], 70: lambda word: [word, "yyyyy"]}
    hypothesis = [
        heard
        for place, word in enumerate(reference)
        for heard in changes.get(place % 100, lambda word: [word])(word)
    ]
    for name, words in (("ref", reference), ("hyp", hypothesis)):
        (tmp_path / name).write_text(f"talk {' '.join(words)}\n")
    return tmp_path


def run_in_little_memory(folder, *arguments):
    limited = 'ulimit -v 1500000; OPENBLAS_NUM_THREADS=1 exec "$@"'
    command = ["bash", "-c", limited, "-", sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "%WER 3.00 [ 600 / 20000, 200 ins, 200 del, 200 sub ]" in done.stdout
    assert "%CER 3.00 [ 3000 / 100000, 1000 ins, 1000 del, 1000 sub ]" in done.stdout


def test_a_talk_of_two_hours_is_scored_with_details(talk):
    run_in_little_memory(
        talk, "-m", "pyspeech", "score", "wer", "ref", "hyp", "--cer", "--details=."
    )
    operations = (talk / "per_utterance.txt").read_text().splitlines()[2].split()
    assert [operations.count(kind) for kind in ("ins", "del", "sub")] == [200] * 3


STAGE_5 = """
from dataclasses import replace
from pathlib import Path
import numpy as np
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.report.page import write_report
from pyspeech.experiment.registry import make_config
from pyspeech.experiment.report_items import Image
from pyspeech.experiment.layout import Experiment
from pyspeech.tasks.base.recognition.scoring import Scorer

texts = (read_transcripts(Path(name)) for name in ("ref", "hyp"))
result = Scorer("words", {}).report(*texts, {"talk": "ann"}, Path())
features = Image("features", np.ones((720_000, 80), np.float32), 7200)
result = replace(result, report_items=[*result.report_items, features])
Path("config.yaml").touch()
write_report(Experiment(Path(), make_config({}, "conf")), {"test": result})
print(result.text)
"""


def test_a_talk_of_two_hours_gets_its_report(talk):
    run_in_little_memory(talk, "-c", STAGE_5)
    assert "and 19200 more" in (talk / "report.html").read_text(encoding="utf-8")
