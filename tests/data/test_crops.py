import numpy as np
import pytest

from pyspeech.data.crops import CropSettings, GroupSettings, ShuffledCrops, SpeakerGroups, crop
from pyspeech.data.plans import Sampling, plan_iteration
from pyspeech.errors import UserError

SETTINGS = CropSettings(shortest=10, longest=20)
OWNERS = np.random.default_rng(0).permutation(np.repeat(np.arange(6), [9, 9, 5, 4, 4, 2]))
GROUPS = SpeakerGroups(SETTINGS, OWNERS, GroupSettings(speakers=3, utterances=4))


def steps(plan, batch_size, size=33, **sampling):
    return list(plan_iteration(plan, size, Sampling(0, 1, batch_size, **sampling)).examples)


def test_a_pass_crops_each_utterance_once_at_one_length_a_step():
    found = steps(ShuffledCrops(SETTINGS), 5)
    assert sorted(item for step in found for item in step.items) == list(range(33))
    assert max(map(len, found)) == 5
    lengths = [set(step.lengths) for step in found]
    assert all(len(each) == 1 for each in lengths)
    assert len(set.union(*lengths)) > 1 and set.union(*lengths) <= set(range(10, 21))


def test_a_group_has_distinct_speakers_and_repeats_utterances_only_for_want_of_more():
    items = np.array([step.items for step in steps(GROUPS, 2, steps=20)]).reshape(40, 3, 4)
    assert set(items.flat) == set(range(33))
    for group in items:
        assert len(set(OWNERS[group[:, 0]])) == 3
        for row in group:
            [speaker] = set(OWNERS[row])
            assert len(set(row)) == (2 if speaker == 5 else 4)


@pytest.mark.parametrize(("ranks", "budget"), [(1, 1), (2, 500), (3, 10_000), (7, 300)])
def test_ranks_and_micro_batches_take_whole_groups(ranks, budget):
    [step] = steps(GROUPS, 5)
    parts = [
        part for rank in range(ranks) for part in step.share(rank, ranks).micro_batches(budget)
    ]
    assert np.concatenate([part.seeds for part in parts]).tolist() == step.seeds.tolist()
    for part in parts:
        assert (len(part) % 12, part.speakers, part.utterances) == (0, 3, 4)
        assert len(part) == 12 or part.lengths.sum() <= budget


def test_a_subset_with_few_speakers_makes_smaller_groups_or_is_refused():
    plan = SpeakerGroups(SETTINGS, np.sort(OWNERS), GROUPS.groups)
    assert {(len(step), step.group) for step in steps(plan, 1, size=18)} == {(8, 8)}
    with pytest.raises(UserError, match="only one speaker"):
        steps(plan, 1, size=9)


def test_a_crop_lies_anywhere_within_and_a_short_utterance_is_tiled():
    frames = np.arange(4)[:, None]
    assert {tuple(crop(frames, 3, seed).flat) for seed in range(9)} == {(0, 1, 2), (1, 2, 3)}
    assert crop(frames, 7, 2).ravel().tolist() == [2, 3, 0, 1, 2, 3, 0]
