import threading

import pytest

from pyspeech.engine.prefetch import prefetch


def test_a_thread_loads_in_order_and_only_so_far_ahead():
    asked = []
    requests = (asked.append(number) or number for number in range(20))
    loaded = prefetch(lambda number: (number, threading.current_thread()), requests, 3)
    for expected, (number, thread) in enumerate(loaded):
        assert (number, len(asked)) == (expected, min(20, expected + 4))
        assert thread is not threading.current_thread()
    assert number == 19


def test_the_threads_error_reaches_the_reader():
    with pytest.raises(ZeroDivisionError):
        list(prefetch(lambda number: 1 / number, [2, 1, 0, 3], 2))
