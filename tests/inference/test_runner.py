import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.errors import UserError
from pyspeech.inference.runner import NO_INPUT, Runner, Windows


class MovingSum:
    """A session without torch. Every second frame sums five, with no output for a last odd one."""

    on_cpu = True

    def __init__(self):
        self.batches = []

    def __call__(self, inputs, lengths):
        self.batches.append(inputs.shape[:2])
        return {"sum": np.array([moving_sum(row) for row in inputs])}, lengths // 2


def moving_sum(frames):
    return np.convolve(frames[:, 0], np.ones(5))[2:-2, None][: len(frames) // 2 * 2 : 2]


def runner_of(budget, windows=None):
    runner = Runner(session := MovingSum(), windows)
    runner.batch_frames = budget
    return runner, session


def ramp(frames):
    return np.arange(1, frames + 1, dtype=np.float32)[:, None]


@given(st.lists(st.integers(1, 60), max_size=30), st.integers(0, 200), st.integers(0, 20))
def test_outputs_come_in_order_and_do_not_depend_on_batches_or_windows(lengths, budget, window):
    runner, session = runner_of(budget, Windows(window, 2, 2, 2) if window else None)
    found = list(runner.run(enumerate(map(ramp, lengths))))
    assert [key for key, _ in found] == list(range(len(lengths)))
    for key, outputs in found:
        assert outputs["sum"].tolist() == moving_sum(ramp(lengths[key])).tolist()
    assert all(rows == 1 or rows * frames <= budget for rows, frames in session.batches)
    assert not window or all(frames <= window + 5 for _, frames in session.batches)


def test_inputs_of_like_length_share_a_batch():
    runner, session = runner_of(100)
    list(runner.run(enumerate(map(ramp, [10, 50, 9, 48, 10]))))
    assert session.batches == [(2, 50), (3, 10)]


@pytest.mark.parametrize("matrix", [ramp(10), NO_INPUT])
def test_an_endless_stream_is_read_only_a_bounded_way_ahead(matrix):
    keys = itertools.count()
    key, outputs = next(runner_of(20)[0].run((key, matrix) for key in keys))
    assert (key, bool(outputs)) == (0, matrix is not NO_INPUT)
    assert next(keys) * max(len(matrix), 1) == 8 * 20


def test_the_inputs_before_a_faulty_one_get_their_outputs():
    def inputs():
        yield "good", ramp(4)
        raise UserError("bad")

    found = runner_of(100)[0].run(inputs())
    assert next(found)[0] == "good"
    with pytest.raises(UserError, match="bad"):
        next(found)
