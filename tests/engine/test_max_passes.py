"""`max_passes` shortens iterations on a small corpus, and changes nothing on a larger one."""

from pathlib import Path

import numpy as np
import pytest

import tones
from inline import run_inline
from pyspeech.configuration import read_yaml
from pyspeech.data.plans import LengthBuckets, Sampling, ShuffledChunks, plan_iteration
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.stages.run_settings import refuse_changes
from recipes import history

LENGTHS = np.full(40, 100)
"""A pass over them is 10 steps in either plan."""


@pytest.mark.parametrize(
    ("plan", "batch_size"), [(LengthBuckets(LENGTHS), 400), (ShuffledChunks(LENGTHS, 10, 900), 40)]
)
@pytest.mark.parametrize(("max_passes", "expected"), [(2, 20), (3, 25), (10**9, 25)])
def test_the_limit_only_cuts_the_steps_short(plan, batch_size, max_passes, expected):
    def planned(limit):
        steps = plan_iteration(plan, 40, Sampling(0, 1, batch_size, steps=25, max_passes=limit))
        return steps.count, [examples.seeds.tolist() for examples in steps.examples]

    assert planned(max_passes) == (expected, planned(None)[1][:expected])


def test_a_curve_over_steps_is_shortened_with_the_iterations(tmp_path):
    tones.write_recipe_data(tmp_path, train=2, dev=1, test=1)
    cosine = "schedule={name: cosine, steps: 2000, final_factor: 0.1, max_iterations: 2}"
    folder = run_inline(tmp_path, "a", tones.CTC, cosine, "train.steps=1000", "train.max_passes=2")
    # A pass over 8 utterances of 118 frames is 2 batches of 500 frames.
    assert [record["steps"] for record in history(folder)[1:]] == [4, 4]
    rates = [record["learning_rate"] for record in history(folder)[1:]]
    assert rates == pytest.approx([0.01 * 0.55, 0.01 * 0.1])

    # Another limit is another training, unless the experiment is older than the setting.
    stored = Path(folder, "config.yaml")
    values = read_yaml(stored)
    other = make_config({**values, "train": {**values["train"], "max_passes": 3}}, "conf")
    with pytest.raises(UserError, match="max_passes: was 2, is now 3"):
        refuse_changes(folder, other)
    stored.write_text(stored.read_text().replace("  max_passes: 2\n", ""))
    refuse_changes(folder, other)
