from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.data.plans import (
    LengthBuckets,
    Sampling,
    ShuffledChunks,
    plan_iteration,
    validation_batches,
)

LENGTHS = st.lists(st.integers(1, 60), min_size=1, max_size=20)


def steps_of(lengths, sampling, chunk=1, buffer=50):
    steps = plan_iteration(ShuffledChunks(np.array(lengths), chunk, buffer), len(lengths), sampling)
    listed = list(steps.examples)
    assert len(listed) == steps.count
    return listed


def frames_of(batches):
    return [
        (item, frame)
        for examples in batches
        for item, start, length in zip(
            examples.items, examples.starts, examples.lengths, strict=True
        )
        for frame in range(start, start + length)
    ]


def all_frames(lengths):
    return [(item, frame) for item, length in enumerate(lengths) for frame in range(length)]


@given(LENGTHS, st.integers(1, 40), st.integers(1, 200))
def test_a_pass_of_frames_has_each_once_in_steps_of_the_batch_size(lengths, batch, buffer):
    steps = steps_of(lengths, Sampling(0, 1, batch), buffer=buffer)
    assert sorted(frames_of(steps)) == all_frames(lengths)
    assert all(len(step) == batch for step in steps[:-1])
    assert len(steps[-1]) < 2 * batch


@given(LENGTHS, st.integers(2, 30))
def test_chunks_lie_within_their_items_and_leave_none_out(lengths, chunk):
    frames = frames_of(steps_of(lengths, Sampling(0, 1, 4), chunk))
    assert set(frames) <= set(all_frames(lengths))
    assert {item for item, _ in frames} == set(range(len(lengths)))


def test_frames_are_shuffled_across_a_buffer_and_no_further():
    steps = steps_of([10] * 30, Sampling(0, 1, 50), buffer=50)
    assert [len(set(step.items)) for step in steps] == [5] * 6
    smaller = steps_of([10] * 30, Sampling(0, 1, 25), buffer=50)
    assert set(smaller[0].items) == set(smaller[1].items) == set(steps[0].items)


def test_the_order_follows_from_seed_and_iteration():
    def order(**changes):
        return frames_of(steps_of([10] * 20, replace(Sampling(0, 1, 8), **changes)))

    assert order() == order()
    assert order(seed=1) != order() != order(iteration=2)


def test_a_kept_subset_comes_in_a_new_order():
    def frames(iteration, subset):
        return frames_of(steps_of([5] * 100, Sampling(0, iteration, 8, 0.4, subset)))

    assert len(frames(2, 2)) == 200
    assert sorted(frames(2, 2)) == sorted(frames(3, 2)) != sorted(frames(3, 3))
    assert frames(2, 2) != frames(3, 2)


def test_an_iteration_may_be_several_passes_or_a_number_of_steps():
    twice = frames_of(steps_of([10] * 4, Sampling(0, 1, 8, passes=2)))
    assert sorted(twice) == sorted(2 * all_frames([10] * 4))
    assert twice[:40] != twice[40:]
    assert frames_of(steps_of([10] * 4, Sampling(0, 1, 8, steps=7))) == twice[:56]


@given(LENGTHS, st.integers(1, 7), st.integers(1, 100))
def test_shares_and_micro_batches_make_up_the_step(lengths, ranks, budget):
    [step] = steps_of(lengths, Sampling(0, 1, 10**6), chunk=8)
    parts = [
        part for rank in range(ranks) for part in step.share(rank, ranks).micro_batches(budget)
    ]
    assert frames_of(parts) == frames_of([step])
    assert all(len(part) == 1 or len(part) * part.lengths.max() <= budget for part in parts)


@given(LENGTHS, st.integers(1, 100))
def test_validation_has_each_frame_once_within_the_budget(lengths, budget):
    batches = validation_batches(lengths, budget)
    assert sorted(frames_of(batches)) == all_frames(lengths)
    assert all(len(batch) * batch.lengths.max() <= budget for batch in batches)


@pytest.mark.parametrize("budget", [1, 100, 1000])
def test_buckets_give_each_item_once_within_the_budget_of_padded_frames(budget):
    lengths = np.random.default_rng(0).integers(1, 150, 200)
    steps = plan_iteration(LengthBuckets(lengths), 200, Sampling(0, 1, budget))
    batches = list(steps.examples)
    assert len(batches) == steps.count
    assert sorted(item for batch in batches for item in batch.items) == list(range(200))
    assert all(len(b) == 1 or len(b) * lengths[b.items].max() <= budget for b in batches)
    assert sum(len(b) * lengths[b.items].max() for b in batches) < 1.2 * lengths.sum()


def test_buckets_go_from_short_to_long_at_first_and_are_shuffled_later():
    lengths = np.random.default_rng(0).integers(1, 150, 200)
    plan = LengthBuckets(lengths, "utterances", sorted_iterations=2)

    def order(iteration):
        batches = list(plan_iteration(plan, 200, Sampling(0, iteration, 8)).examples)
        assert {len(batch) for batch in batches} == {8}
        return [length for batch in batches for length in batch.lengths]

    assert order(1) == order(2) == sorted(lengths)
    assert sorted(lengths) != order(3) != order(4)
