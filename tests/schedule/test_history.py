import json
import math
from dataclasses import replace

import pytest

from pyspeech.errors import UserError
from pyspeech.schedule.history import History, Record
from pyspeech.schedule.newbob import State

VERSION_1 = (
    '{"iteration": 0, "learning_rate": 0.08, "batch_size": 256, "data_fraction": 1.0, "cv": 1.5, '
    '"accepted": true, "reason": "untrained", "cv_figures": {"accuracy": 1.5}, '
    '"train_losses": {}, "steps": 0, "skipped_steps": 0, "next": {"iteration": 1, '
    '"learning_rate": 0.08, "batch_size": 256, "halving_factor": 0.8, "data_fraction": 1.0, '
    '"subset": 1, "best": 1.5, "halving": false, "rejections": 0, "converged": false}, '
    '"format": "history", "version": 1}\n'
)


def test_version_1_opens_and_keeps_its_lines_when_training_goes_on(tmp_path):
    (tmp_path / "history.jsonl").write_text(VERSION_1)
    history = History.read(tmp_path)
    assert history.state == State(1, 0.08, 256, 0.8, best=1.5)
    longer = history.adding(replace(history.records[0], iteration=1))
    longer.append_last(tmp_path)
    first, second = (tmp_path / "history.jsonl").read_text().splitlines(keepends=True)
    assert first == VERSION_1
    assert json.loads(second)["schedule"] == "newbob"
    assert History.read(tmp_path) == longer


def test_a_diverged_iteration_is_valid_json(tmp_path):
    state = State(2, 0.1, 8, 0.8, best=1.0)
    record = Record(1, 0.1, 8, 1.0, math.nan, False, "", {"loss": math.inf}, {}, 3, 0, state)
    History((record,)).append_last(tmp_path)
    line = json.loads((tmp_path / "history.jsonl").read_text(), parse_constant=pytest.fail)
    assert line["cv"] is None
    assert math.isnan(History.read(tmp_path).records[0].cv)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1 + VERSION_1[:50], r"history.jsonl:2: damaged"),
        (VERSION_1.replace('"version": 1', '"version": 99'), "upgrade pyspeech"),
    ],
)
def test_a_history_that_cannot_be_read_is_refused(tmp_path, text, message):
    (tmp_path / "history.jsonl").write_text(text)
    with pytest.raises(UserError, match=message):
        History.read(tmp_path)
