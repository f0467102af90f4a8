import numpy as np

from pyspeech.tasks.base import labels


def test_the_jobs_parts_are_joined_and_counted(tmp_path):
    labels.write_part(tmp_path, 1, [("b", np.array([2, 2, 0], np.int32))])
    labels.write_part(tmp_path, 2, [])
    labels.write_part(tmp_path, 3, [("a", np.array([2], np.int32))])
    labels.join_parts(tmp_path, 4)
    joined = labels.Labels.open(tmp_path)
    assert list(joined.lengths.items()) == [("a", 1), ("b", 3)]
    assert joined.read("b").tolist() == [2, 2, 0]
    assert labels.read_counts(tmp_path).tolist() == [1, 0, 3, 0]
    assert not list(tmp_path.glob("*.[0-9]"))


def test_tokens_that_repeat_the_one_before_are_counted(tmp_path):
    labels.write_tokens(tmp_path, [("a", [1, 1, 1, 2, 2]), ("b", [1, 2, 1]), ("c", [])], 3)
    assert labels.Labels.open(tmp_path).repeats == {"a": 3}
