"""The parts of the task `events`. tests/stages/test_svc.py runs it through every stage."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from pyspeech.errors import UserError
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.experiment.registry import make_config
from pyspeech.inference.runner import Runner
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.tasks.base.ctc.model import CtcModel
from pyspeech.tasks.events import scoring, search


def configure(**groups):
    return make_config({"task": "events", "events": {"classes": ["a", "b"]}, **groups}, "conf")


@pytest.mark.parametrize(
    ("schedule", "watched"),
    [
        (None, ("f_measure", "max")),
        ({"name": "constant"}, ("f_measure", "max")),
        ({"metric": "recall"}, ("recall", "max")),
        ({"metric": "noisy/precision"}, ("noisy/precision", "max")),
        ({"metric": "loss"}, ("loss", "min")),
    ],
)
def test_the_f_measure_is_watched_and_maximised_by_default(schedule, watched):
    config = configure(more_dev_sets=["noisy"], **({"schedule": schedule} if schedule else {}))
    assert (config.schedule.metric, config.schedule.direction) == watched
    assert make_config(config.model_dump(mode="json"), "stored") == config


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"events": None}, "events.classes: Field required"),
        ({"events": {"classes": ["é", "e\u0301"]}}, "é is listed twice"),
        ({"events": {"classes": ["door bell"]}}, "'door bell' is not one word"),
        ({"events": {"classes": ["<unk>"]}}, "<unk> is reserved"),
        ({"events": {"classes": [True]}}, "in quotes"),
        ({"schedule": {"metric": "fmeasure"}}, "did you mean f_measure"),
        ({"score": {"ctm": {"tset": "times"}}}, "no set tset is scored; did you mean test"),
    ],
)
def test_a_faulty_setting_is_named(groups, message):
    with pytest.raises(UserError, match=message):
        configure(**groups)


def test_all_other_words_share_one_label():
    assert configure().events.vocabulary.encode(["so", "b", "A", "a", "a"]) == [1, 3, 1, 2, 2]


def test_an_event_lasts_for_its_run_of_frames_and_never_outlasts_the_input():
    config = configure(input={"skip": 2}, model={"name": "tdnn", "subsampling": 3, "width": 4})
    path, peaks = [2, 2, 0, 2, 1, 0, 3, 3], [0.5, 0.9, 0.8, 0.6, 0.9, 0.9, 0.7, 0.4]
    posteriors = np.where(np.eye(4)[path], np.c_[peaks], (1 - np.c_[peaks]) / 3)
    runner = Runner(Mock(return_value=({"log_probs": np.log(posteriors)[None]}, [8])))
    [(_, events)] = search.find_events(config, runner, [("u", np.zeros((22, 5), np.float32))])
    assert [event.word for event in events] == ["a", "a", "b"]
    expected = [(0, 0.12, 0.9), (0.18, 0.24, 0.6), (0.36, 0.44, 0.7)]
    np.testing.assert_allclose([(e.start, e.end, e.confidence) for e in events], expected)


@pytest.mark.parametrize("frames", [1, 1500, 1501, 3302])
@pytest.mark.parametrize("name", ["convolutional", "tdnn", "blstm"])
def test_windows_give_the_scores_of_the_whole_input(name, frames, tmp_path):
    """An untrained LSTM forgets within a window's context, so it agrees too."""
    torch.manual_seed(0)
    config = configure(model={"name": name, "subsampling": 3, "width": 8})
    model, inputs = CtcModel(config.model, 12, 4).eval(), torch.randn(1, frames, 12)
    whole = model.ctc_log_probs(model(inputs, torch.tensor([frames]))[0])[0].detach()
    model.save(tmp_path / WEIGHTS_FILE)
    [(_, windowed)] = search.open_runner(config, tmp_path, "cpu").run([("u", inputs[0].numpy())])
    np.testing.assert_allclose(windowed["log_probs"], whole, atol=1e-4)


def test_an_utterance_whose_events_have_no_times_is_left_out_and_named(tmp_path, caplog):
    (tmp_path / "ctm").write_text("timed 1 0 1 so\ntimed 1 1 1 a\nother-set 1 0 1 b\n")
    text = {"timed": ["so", "a"], "unaligned": ["b"], "quiet": ["so"]}
    found = {key: [TimedWord("a", 1.4, 1.5)] for key in text}
    metrics = scoring.report_by_time(configure(), text, tmp_path / "ctm", found).metrics
    assert (metrics["hits"], metrics["false_alarms"], metrics["misses"]) == (1, 1, 0)
    assert caplog.messages[0].endswith("lacks them: unaligned")


@pytest.mark.parametrize("line", ["recording 1 0 1 a", "u1 1 0 1 A"])
def test_times_with_other_keys_or_spellings_are_refused(tmp_path, line):
    (tmp_path / "ctm").write_text(line)
    with pytest.raises(UserError, match="times no event of utterances such as u1"):
        scoring.reference_times(tmp_path / "ctm", {"u1": ["a"]}, ["a"])


@pytest.mark.parametrize(("average", "expected"), [("pooled", 600 / 7), ("mean", 50)])
def test_a_setting_chooses_the_f_measure_and_absent_output_is_missed(average, expected, caplog):
    config = configure(events={"classes": ["a", "b"], "average": average})
    text = {"u1": ["a", "a", "a"], "u2": ["b"]}
    metrics = scoring.report_by_count(config, text, {"u1": text["u1"]}).metrics
    assert metrics["f_measure"] == pytest.approx(expected) == metrics[f"{average}_f_measure"]
    assert "no output for u2" in caplog.text
