"""Stage 2's checks of labels and transcripts, on hand-made features."""

import logging
from pathlib import Path

import pytest

import toy
from pyspeech.errors import UserError
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.experiment.system import Job
from pyspeech.kaldi.tables import write_table
from pyspeech.tasks.base import labels
from pyspeech.tasks.hybrid import own_targets
from pyspeech.tasks.hybrid.system import HybridSystem


class InThisProcess:
    jobs = 2

    def submit(self, work, jobs=1, gpu=False):
        for number in range(1, jobs + 1):
            work(Job(number, jobs))


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("exp/log").mkdir(parents=True)


def make_targets(lengths, texts=None, features=None, **targets):
    """Run stage 2 with the same utterances, u000 and so on, in train and dev."""
    config = make_config({"targets": targets, "features": features}, "test", Path.cwd())
    system = HybridSystem(Experiment(Path("exp"), config))
    for name in ("train", "dev"):
        for folder in (Path("data", name), system.experiment.features / name):
            toy.write_set(folder, lengths)
            write_table(folder / "text", {f"u{n:03d}": text for n, text in enumerate(texts or ())})
    system.targets.mkdir(parents=True)
    system.make_targets(InThisProcess())
    return labels.Labels.open(system.targets / "train"), system.targets


def alignments(*rows, num_pdfs=4):
    Path("pdf.txt").write_text(
        "".join(f"{name} {' '.join(map(str, pdfs))}\n" for name, pdfs in rows)
    )
    if num_pdfs:
        Path("num_pdfs").write_text(f"{num_pdfs}\n")
    return "pdf.txt"


def test_small_differences_in_length_are_trimmed():
    source = alignments(("u000", [1] * 98), ("u001", [2] * 104), ("other", [3]))
    found, folder = make_targets([100, 100], alignments=source)
    assert found.lengths == {"u000": 98, "u001": 100}
    assert labels.read_counts(folder / "train").tolist() == [0, 98, 100, 0]


def test_large_differences_in_length_are_all_named():
    source = alignments(("u000", [1] * 60), ("u001", [1] * 100), ("u002", [1] * 105))
    with pytest.raises(UserError, match=r"u000 \(100 frames, 60 labels\), u002 \(100 frames, 105"):
        make_targets([100] * 3, alignments=source)


def test_a_label_beyond_the_output_layer_hints_at_transition_ids():
    with pytest.raises(UserError, match=r"u000 has the label 4, .* 0 to 3. .*transition ids"):
        make_targets([3], alignments=alignments(("u000", [0, 4, 1])))


def test_without_a_count_the_highest_label_sizes_the_layer():
    _, folder = make_targets([3], alignments=alignments(("u000", [0, 6, 1]), num_pdfs=None))
    assert len(labels.read_counts(folder / "train")) == 7


def test_utterances_without_alignments_are_listed(caplog):
    found, _ = make_targets([2, 2], alignments=alignments(("u001", [0, 1])))
    assert list(found.lengths) == ["u001"]
    assert "train: left out 1 of 2 utterances (50.0%), which have no alignment: u000" in caplog.text


def test_further_dev_sets_are_labelled_and_validated_on():
    source = alignments(("u000", [0, 1]), ("u001", [2, 3]))
    settings = {"targets": {"alignments": source}, "more_dev_sets": ["noisy"]}
    system = HybridSystem(Experiment(Path("exp"), make_config(settings, "test", Path.cwd())))
    for name, lengths in {"train": [2, 2], "dev": [2, 2], "noisy": [2]}.items():
        for folder in (Path("data", name), system.experiment.features / name):
            toy.write_set(folder, lengths)
    system.targets.mkdir(parents=True)
    system.make_targets(InThisProcess())
    assert system.build_task().more_cv_sets["noisy"].names == ["u000"]


def test_alignments_of_other_ids_are_refused():
    with pytest.raises(UserError, match="has no utterance of the train set, such as u000"):
        make_targets([2], alignments=alignments(("x", [0, 1])))


def flat_start(lengths, texts, **targets):
    Path("lexicon.txt").write_text("ab A B\nba B A\n")
    small = {"rounds": 1, "tied_rounds": 1, "steps": 2, "width": 4}
    return make_targets(lengths, texts, lexicon="lexicon.txt", flat_start=small, **targets)


TEXTS = ["ab ba ab", "AB zz ba", "zz ab yy"]


def test_words_missing_from_the_lexicon_are_counted_and_mapped(caplog):
    found, folder = flat_start([60] * 3, TEXTS)
    assert "lacks 2 words of the transcripts: zz (4), yy (2). They count as <UNK>" in caplog.text
    assert (folder / "unknown_words.txt").read_text() == "zz 4\nyy 2\n"
    assert found.lengths == {"u000": 60, "u001": 60, "u002": 60}


def test_or_their_utterances_are_left_out(caplog):
    assert list(flat_start([60] * 3, TEXTS, unknown_word=None)[0].lengths) == ["u000"]
    assert "dev: left out 2 of 3 utterances" in caplog.text


def test_a_word_with_its_own_phones_shares_no_state():
    found, folder = flat_start([60] * 2, ["ab ab", "ba ba"], own_phones=["BA"], max_states=1)
    assert (folder / "lexicon.txt").read_text() == "ab A B\nba B:BA A:BA\n"
    silence = 0
    assert set(found.read("u000")) & set(found.read("u001")) <= {silence}


def test_own_phones_need_a_pronunciation():
    with pytest.raises(UserError, match=r"targets\.own_phones: .*lexicon\.txt lacks zz"):
        flat_start([60], ["ab"], own_phones=["zz"])


def test_a_lexicon_of_another_language_is_refused():
    with pytest.raises(UserError, match="is it the right lexicon"):
        flat_start([60], ["zz yy ab"])


def test_utterances_too_short_or_too_long_to_align_are_listed(caplog, monkeypatch):
    caplog.set_level(logging.WARNING)
    monkeypatch.setattr(own_targets, "MAX_ALIGNED_FRAMES", 100)
    found, _ = flat_start([80, 11, 101], ["ab ba ab"] * 3)
    assert list(found.lengths) == ["u000"]
    assert "train: left out 2 of 3 utterances (66.7%), which exp/log/left_out.train" in caplog.text
    assert Path("exp/log/left_out.dev.txt").read_text().splitlines() == [
        "u001 11 frames are too few for its words",
        "u002 101 frames are over the limit of 100; cut it with `segments`",
    ]
