import numpy as np
import pytest
import torch

from pyspeech.errors import UserError
from pyspeech.inference.runner import Runner
from pyspeech.inference.torch_session import TorchSession


def runner_with_room_for(frames, tried):
    def double(inputs, lengths):
        tried.append(inputs.shape[0] * inputs.shape[1])
        if tried[-1] > frames:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return {"doubled": 2 * inputs}, lengths

    return Runner(TorchSession(double, torch.device("cpu")))


def test_batches_are_halved_until_they_fit_and_stay_so():
    inputs = [(n, np.full((50 + n % 7, 2), n, np.float32)) for n in range(300)]
    found = list(runner_with_room_for(400, tried := []).run(inputs))
    assert [key for key, _ in found] == list(range(300))
    for (_, matrix), (_, outputs) in zip(inputs, found, strict=True):
        np.testing.assert_array_equal(outputs["doubled"], 2 * matrix)
    assert min(tried[:2]) > 400 >= max(tried[2:])


def test_an_input_that_does_not_fit_alone_gets_a_remedy():
    with pytest.raises(UserError, match=r"memory for an input of 401 frames.*--device cpu"):
        list(runner_with_room_for(400, []).run([("", np.ones((401, 2), np.float32))]))
