import threading

import pytest

from pyspeech.engine.prefetch import prefetch


def test_a_thread_loads_in_order_and_only_so_far_ahead():
    asked = []
    items = (asked.append(number) or (number, threading.current_thread()) for number in range(20))
    for expected, (number, thread) in enumerate(prefetch(items, 3)):
        assert number == expected
        assert len(asked) <= expected + 5
        assert thread is not threading.current_thread()
    assert number == 19


def test_the_threads_error_reaches_the_reader():
    with pytest.raises(ZeroDivisionError):
        list(prefetch((1 / number for number in [2, 1, 0, 3]), 2))


def test_closing_ends_the_generator_and_its_thread():
    threads = []

    def endless():
        try:
            while True:
                yield None
        finally:
            threads.append(threading.current_thread())

    items = prefetch(endless(), 2)
    next(items)
    items.close()
    [thread] = threads
    assert not thread.is_alive()
