import time
from concurrent.futures import ThreadPoolExecutor

from borneout.shell.python_source import python_module


class Garbage:
    """Collecting it lets another thread run, which may be in the middle of a parse."""

    def __init__(self):
        self.itself = self

    def __del__(self):
        time.sleep(0.001)


def statements_in_a_parse_at(depth):
    if depth:
        return statements_in_a_parse_at(depth - 1)
    Garbage()
    return len(python_module("price = [1, 2, 3]\n" * 500).body)


def test_threads_may_parse_at_once():
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(statements_in_a_parse_at, range(20))) == {500}
