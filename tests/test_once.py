import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from appalens.once import only_once


class Counter:
    def __init__(self):
        self.asked = []

    @only_once
    def doubled(self, number):
        self.asked.append(number)
        return 2 * number

    @only_once
    def failing(self):
        self.asked.append("failing")
        raise ValueError("no answer")


def test_an_answer_is_kept_for_its_arguments_and_its_owner():
    one, other = Counter(), Counter()
    assert [one.doubled(1), one.doubled(2), one.doubled(1), other.doubled(1)] == [2, 4, 2, 2]
    assert (one.asked, other.asked) == ([1, 2], [1])


def test_an_error_is_raised_each_time_and_met_once():
    counter = Counter()
    for _ in range(2):
        with pytest.raises(ValueError, match="no answer"):
            counter.failing()
    assert counter.asked == ["failing"]


def test_a_second_thread_gets_the_answer_of_the_first():
    begun, may_end, owner = threading.Event(), threading.Event(), Counter()

    @only_once
    def slow(counter):
        counter.asked.append("slow")
        begun.set()
        may_end.wait()
        return object()

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(slow, owner)
        begun.wait()
        second = pool.submit(slow, owner)
        may_end.set()
    assert first.result() is second.result()
    assert owner.asked == ["slow"]
