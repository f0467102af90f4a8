"""`init_from` between experiments whose outputs stand for other things."""

import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import torch

import tones
from inline import run_inline
from pyspeech.graphs.states import Question, States
from pyspeech.kaldi.tables import read_lengths, read_table, write_table
from pyspeech.tasks.base.inventories import token_labels
from pyspeech.tasks.hybrid import state_labels
from pyspeech.tokens.vocabulary import Vocabulary

COMMON = """
train: {steps: 1, batch_size: 4, keep_checkpoints: 9}
schedule: {name: constant, max_iterations: 1}
"""
AUDIO = COMMON + "features: {num_mel_bins: 12, sample_rate: 8000}\n"
TDNN = "model: {name: tdnn, width: 8, subsampling: 2, contexts: [[0]]}\n"
DECODER = ["decoder.embed.0.weight", "decoder.output.weight", "decoder.output.bias"]
FLAT_START = "max_states: 1, flat_start: {rounds: 1, tied_rounds: 1, steps: 1, width: 4}"


@pytest.fixture(autouse=True)
def only_to_training(monkeypatch):
    for stage in ("infer.InferStage", "score.ScoreStage"):
        monkeypatch.setattr(f"pyspeech.stages.{stage}.run_shipped_script", lambda self: None)


def recipe(folder, table=None, old="", new=""):
    """The corpus of tones, with a replacement in the values of one table."""
    tones.write_recipe_data(folder, train=3, dev=2, test=1)
    for path in folder.glob(f"data/*/{table}"):
        write_table(path, {key: value.replace(old, new) for key, value in read_table(path).items()})
        if table == "utt2spk":
            path.with_name("spk2utt").unlink()
    return folder


def weights(experiment, iteration):
    return torch.load(experiment / f"checkpoints/iteration-00{iteration}.pt")["model"]


def mark(experiment, keep_labels):
    """Give every weight a value of its own. Version 0.1 stored no labels."""
    marked = {
        name: 7 + torch.rand(tensor.shape, generator=torch.Generator().manual_seed(1))
        if tensor.is_floating_point() and name != "log_priors"
        else tensor
        for name, tensor in weights(experiment, 1).items()
    }
    for file, key in (("final/model.pt", "weights"), ("checkpoints/iteration-001.pt", "model")):
        record = torch.load(experiment / file) | {key: marked}
        if not keep_labels:
            record.pop("labels", None)
        torch.save(record, experiment / file)
    return marked


class Started(Exception):
    """Ends a run whose first weights are known."""


def start(folder, conf, source, monkeypatch):
    def stop(trainer, *_):
        raise Started(trainer.learner.model.state_dict())

    with monkeypatch.context() as patch, pytest.raises(Started) as started:
        patch.setattr("pyspeech.engine.trainer.Trainer._save", stop)
        run_inline(folder, "new", conf, *([f"train.init_from={source}"] if source else []))
    return started.value.args[0]


def words(tmp_path):
    # <blank> <UNK> aigu grave médium, and then <blank> <UNK> grave médium perçant
    conf = AUDIO + TDNN + "task: asr\ntokens: {kind: words}\nloss: {ctc_weight: 0.5}\n"
    conf += "decoder: {name: recurrent, width: 5}"  # As wide as the tokens are many.
    folders = recipe(tmp_path / "a"), recipe(tmp_path / "b", "text", "aigu", "perçant")
    return folders, (conf, conf), ["ctc.weight", "ctc.bias", *DECODER], [0, 1, 3, 4, None]


def events(tmp_path):
    conf = AUDIO + TDNN + "task: events\nevents: {classes: [%s]}"
    confs = conf % "aigu, grave", conf % "grave, médium, aigu"
    folders = recipe(tmp_path / "a"), recipe(tmp_path / "b")
    return folders, confs, ["ctc.weight", "ctc.bias"], [0, 1, 3, None, 2]


def states(tmp_path):
    # Silence, A G M, and then silence, G M Z. A frame of the encoder gives two frames of labels.
    conf = AUDIO + TDNN + f"targets: {{states_per_phone: 1, silence_states: 1, {FLAT_START}}}"
    folders = recipe(tmp_path / "a"), recipe(tmp_path / "b")
    (tmp_path / "b/data/local/lexicon.txt").write_text("grave G\nmédium M\naigu Z\n", "utf-8")
    return folders, (conf, conf), ["output.weight", "output.bias"], [0, 2, 3, None, 4, 6, 7, None]


def speakers(tmp_path):
    conf = AUDIO + "task: speaker\nmodel: {width: 8, last_width: 8}\nloss: {name: arcface}\n"
    folders = recipe(tmp_path / "a"), recipe(tmp_path / "b", "utt2spk", "train-0", "train-9")
    return folders, (conf, conf), ["loss.directions"], [1, 2, None]


def synthesis(tmp_path):
    # <blank> <UNK> <space> a d e g i m r u v é, and then the same with no d and with a z
    conf = AUDIO + "task: tts\nmodel: {channels: 8, width: 8, frames_per_step: 16}\n"
    conf += "decode: {max_frames_per_token: 1}"
    folders = recipe(tmp_path / "a"), recipe(tmp_path / "b", "text", "d", "z")
    return folders, (conf, conf), ["embed.weight"], [0, 1, 2, 3, *range(5, 12), None, 12]


def symbols(tmp_path):
    # </s> A K, and then </s> K S
    for folder, text in (("a", "ak A K\nka K A\n"), ("b", "ks K S\nsk S K\n")):
        for name in ("train", "dev", "test"):
            (data := tmp_path / folder / "data" / name).mkdir(parents=True)
            (data / "text").write_text(text)
            write_table(data / "utt2spk", dict.fromkeys(read_table(data / "text"), name))
    conf = COMMON + "task: pronouncing:G2p"
    return (tmp_path / "a", tmp_path / "b"), (conf, conf), DECODER, [0, 2, None]


@pytest.fixture(autouse=True)
def own_task(tmp_path, monkeypatch):
    shutil.copyfile(
        Path(__file__).parents[2] / "egs/g2p/local/task.py", tmp_path / "pronouncing.py"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("pronouncing", None)


def assert_rows(found, fresh, trained, names, rows):
    """`rows` has the source's row for each of the new model's, or None for a fresh one."""
    for name in names:
        expected = [fresh[name][n] if r is None else trained[name][r] for n, r in enumerate(rows)]
        assert torch.equal(found[name], torch.stack(expected)), name
    for name in found.keys() - {*names, "mean", "deviation", "log_priors"}:
        assert torch.equal(found[name], trained[name]), name


@pytest.mark.parametrize("case", [states, words, events, speakers, synthesis, symbols])
def test_rows_are_copied_by_their_meaning(case, tmp_path, monkeypatch, caplog):
    (first, second), (conf, other_conf), names, rows = case(tmp_path)
    source = run_inline(first, "source", conf)
    fresh = start(second, other_conf, None, monkeypatch)

    def check(path, expected=rows):
        assert_rows(start(second, other_conf, path, monkeypatch), fresh, trained, names, expected)

    trained, checkpoint = mark(source, keep_labels=True), source / "checkpoints/iteration-001.pt"
    check(shutil.copytree(source / "final", tmp_path / "moved"))
    check(shutil.copy(checkpoint, tmp_path / "alone.pt"))

    mark(source, keep_labels=False)
    check(source)
    check(checkpoint)
    same = start(first, conf, checkpoint, monkeypatch)
    assert_rows(same, None, trained, names, range(len(trained[names[0]])))
    if case is not symbols:  # Nothing but the final model holds these.
        shutil.rmtree(source / "final")
        check(checkpoint)
    assert "no output labels were found" not in caplog.text
    check(shutil.copy(checkpoint, tmp_path / "alone.pt"), [None] * len(rows))
    assert "no output labels were found in or beside" in caplog.text


def test_targets_that_were_made_again_do_not_describe_an_older_model(tmp_path, monkeypatch):
    (first, second), (conf, _), names, _ = speakers(tmp_path)
    source = run_inline(first, "source", conf)
    trained = mark(source, keep_labels=False)
    shutil.copy(second / "data/train/utt2spk", first / "data/train")
    (first / "data/train/spk2utt").unlink()
    fresh = start(first, conf, None, monkeypatch)
    assert_rows(start(first, conf, source, monkeypatch), fresh, trained, names, [None] * 3)


def test_a_letter_is_not_the_word_that_is_spelled_alike():
    letters, upper, lower = (
        token_labels(Vocabulary(kind, True, ("<blank>", unknown, "A")))
        for kind, unknown in (("characters", "<UNK>"), ("words", "<UNK>"), ("words", "<unk>"))
    )
    assert upper == lower and not set(letters) & set(upper)


@pytest.mark.parametrize("keep_labels", [True, False])
def test_imported_pdfs_are_copied_only_under_the_same_tree(tmp_path, monkeypatch, keep_labels):
    conf = AUDIO + TDNN + "targets: {alignments: %s/pdf.txt}"
    run_inline(recipe(tmp_path), "features", AUDIO + TDNN + "task: asr")
    frames = {}
    for path in tmp_path.glob("data/fbank-*/*/utt2num_frames"):
        frames |= read_lengths(path)
    for name, pdfs, tree in (("a", "0012", "one"), ("b", "0112", "one"), ("c", "0122", "other")):
        (folder := tmp_path / name).mkdir()
        write_table(folder / "pdf.txt", {k: " ".join((pdfs * n)[:n]) for k, n in frames.items()})
        (folder / "tree").write_text(tree)
        (folder / "phones.txt").write_text("<eps> 0\n")
    with chdir(tmp_path):
        source = run_inline(tmp_path, "source", conf % "a")
        trained = mark(source, keep_labels)["output.weight"]
        copied = [
            start(tmp_path, conf % name, source, monkeypatch)["output.weight"].equal(trained)
            for name in "abc"
        ]
    assert copied == [True, keep_labels, False]


def test_tied_states_are_the_same_if_they_have_the_same_contexts():
    def ask(phones, yes, no, side="left"):
        return Question(side, frozenset(phones), yes, no)

    # After B, after C, and elsewhere; the same in another order; and on the other side.
    one = state_labels.of_states(States({"A": (ask("BC", ask("B", 0, 1), 2),)}))
    other = state_labels.of_states(States({"A": (ask("C", 0, ask("B", 2, 1)),)}))
    right = state_labels.of_states(States({"A": (ask("B", 0, 1, "right"),)}))
    assert [other.index(label) for label in one] == [2, 0, 1]
    assert not set(one) & set(right)
    longer = state_labels.of_states(States({"A": (0, 1)}))
    assert not set(longer) & set(state_labels.of_states(States({"A": (0,)})))
