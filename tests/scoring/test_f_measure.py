import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyspeech.kaldi.ctm import TimedWord
from pyspeech.scoring.f_measure import by_count, by_time

CLASSES = ("laugh", "cough", "sigh", "sneeze")
# Laughs: 3 hits, 1 false alarm, 2 misses. Coughs: 1 hit. Sighs: 1 false alarm. No sneezes.
PAIRS = [
    ("laugh so laugh cough laugh", "cough laugh laugh"),
    ("laugh", "laugh laugh well"),
    ("laugh", ""),
    ("", "sigh"),
]


@pytest.fixture
def score():
    return by_count(CLASSES, [(true.split(), found.split()) for true, found in PAIRS])


def test_counts_are_compared_within_each_utterance_in_any_order(score):
    assert list(score.classes.values()) == [(3, 1, 2), (1, 0, 0), (0, 1, 0), (0, 0, 0)]
    assert score.classes["laugh"].rates == pytest.approx((75, 60, 200 / 3))
    assert score.classes["sigh"].rates == score.classes["sneeze"].rates == (0, 0, 0)


def test_the_mean_is_over_the_classes_that_occur_and_the_pool_over_all_events(score):
    assert score.rates("pooled") == pytest.approx((200 / 3, 200 / 3, 200 / 3))
    assert score.rates("mean") == pytest.approx((175 / 3, 160 / 3, (200 / 3 + 100) / 3))
    assert by_count(CLASSES, [([], [])]).rates("mean") == (0, 0, 0)


def test_the_table_has_a_line_for_each_class_and_each_average(score):
    assert [" ".join(line.split()) for line in score.table("By count").splitlines()] == [
        "By count hits false missed precision recall F",
        "laugh 3 1 2 75.00 60.00 66.67",
        "cough 1 0 0 100.00 100.00 100.00",
        "sigh 0 1 0 0.00 0.00 0.00",
        "sneeze 0 0 0 0.00 0.00 0.00",
        "pooled 4 2 2 66.67 66.67 66.67",
        "mean 58.33 53.33 55.56",
    ]


@pytest.mark.parametrize(
    ("detections", "counts"),
    [
        ([("laugh", 0.8, 1.0)], (1, 0, 0)),
        ([("laugh", 0.7, 0.9)], (0, 1, 1)),
        ([("laugh", 2.0, 2.2)], (1, 0, 0)),
        ([("laugh", 1.0, 9.0)], (0, 1, 1)),
        ([("cough", 1.1, 1.9)], (0, 1, 1)),
        ([("laugh", 1.1, 1.2), ("laugh", 1.5, 1.6)], (1, 1, 0)),
    ],
)
def test_one_detection_of_its_class_hits_if_its_middle_is_within_the_collar(detections, counts):
    pair = [TimedWord("laugh", 1.1, 1.9)], [TimedWord(*each) for each in detections]
    assert by_time(CLASSES, [pair], collar=0.2).pooled == counts


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 6)), max_size=4),
    st.lists(st.integers(0, 12), max_size=4),
)
def test_matching_finds_as_many_hits_as_trying_every_assignment(spans, points):
    true = [TimedWord("laugh", start, start + length) for start, length in spans]
    found = [TimedWord("laugh", point, point) for point in points]
    most = max(
        sum(e.start - 1 <= point <= e.end + 1 for e, point in zip(true, order, strict=False))
        for order in itertools.permutations(points + [-9] * (4 - len(points)))
    )
    assert by_time(CLASSES, [(true, found)], 1).pooled == (
        most,
        len(found) - most,
        len(true) - most,
    )
