import pytest

from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.schedule.settings import SCHEDULES


@pytest.mark.parametrize("name", SCHEDULES)
def test_each_schedule_survives_being_stored(name):
    needed = {"steps": 9} if name in ("step", "cosine") else {}
    config = make_config({"schedule": {"name": name, **needed}}, "conf")
    assert make_config(config.model_dump(mode="json"), "stored").schedule == config.schedule
    watched = ("accuracy", "max") if name == "newbob" else ("loss", "min")
    assert (config.schedule.metric, config.schedule.direction) == watched


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ({"name": "cosin"}, "schedule: cosin is unknown; did you mean cosine"),
        ({"name": "noam", "rule": "kaldi"}, "schedule.rule: no such setting"),
        ({"validate_every": 2}, "schedule.validate_every: no such setting"),
        ({"name": "cosine"}, "schedule.steps: Field required"),
        ({"name": "cosine", "steps": 5, "warmup_steps": 5}, "must be less than steps"),
        ({"name": "constant", "validate_every": 3}, r"max_iterations \(20\) must be a multiple"),
        ("cosine", "schedule: expected a group of settings"),
    ],
)
def test_a_fault_names_its_setting(schedule, message):
    with pytest.raises(UserError, match=message):
        make_config({"schedule": schedule}, "conf")
