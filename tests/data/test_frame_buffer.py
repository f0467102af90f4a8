import numpy as np
import pytest

import toy
from pyspeech.data.frame_buffer import FrameBuffer
from pyspeech.data.inputs import FeatureSet
from pyspeech.data.plans import Sampling, ShuffledChunks, plan_iteration
from pyspeech.data.settings import InputSettings
from pyspeech.tasks.base.labels import Labels


@pytest.mark.parametrize("size", [0, 100, 10_000])
@pytest.mark.parametrize(
    "settings", [{}, {"splice": 5}, {"deltas": 2, "splice": 1, "stack": 3, "skip": 2}]
)
def test_gathered_frames_are_those_of_whole_utterances(toy_corpus, settings, size):
    features = FeatureSet(toy_corpus / "train", InputSettings(**settings))
    names, labels = list(features.frames), Labels.open(toy_corpus / "train")
    buffer, random = FrameBuffer(features, names, labels.read, size), np.random.default_rng(0)
    whole = [(features.read(name), labels.read(name)) for name in names]
    for _ in range(40):
        items = random.integers(len(names), size=random.integers(1, 7))
        places = np.array([random.integers(len(whole[item][0]), size=8) for item in items])
        for side, found in enumerate(buffer.gather(items, places, places)):
            expected = [whole[item][side][row] for item, row in zip(items, places, strict=True)]
            np.testing.assert_array_equal(found, expected)
            single = buffer.gather_frames(items, places[:, 0])[side]
            np.testing.assert_array_equal(single, found[:, :1])


@pytest.mark.parametrize(("rank", "ranks", "most"), [(0, 1, 1), (3, 8, 0.25)])
def test_a_rank_reads_little_more_than_its_part_of_the_corpus(tmp_path, rank, ranks, most):
    toy.write_set(tmp_path, [50] * 240)
    features, labels, read = FeatureSet(tmp_path, InputSettings()), Labels.open(tmp_path), []
    buffer = FrameBuffer(
        features, list(features.frames), lambda name: read.append(name) or labels.read(name), 4000
    )
    plan = ShuffledChunks(np.full(240, 50), 1, 4000)
    for step in plan_iteration(plan, 240, Sampling(0, 1, 1024)).examples:
        share = step.share(rank, ranks)
        buffer.gather(share.items, share.starts[:, None], share.starts[:, None])
    assert 240 / ranks <= len(read) <= most * 240
