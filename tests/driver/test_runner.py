import os
import random
import threading
import time

import pytest

from gpuwarden.driver.runner import Step, run
from support.tools import eventually


def test_prompt_steps_share_one_thread():
    threads = []

    def job():
        for _ in range(5):
            yield Step(lambda: threads.append(threading.current_thread()), 60)
        return threading.current_thread()

    assert [run(job())] * 5 == threads


def test_a_pause_between_steps_is_no_reason_to_take_over():
    def job():
        first = threading.current_thread()
        yield Step(lambda: None, 0.5)
        time.sleep(0.6)
        yield Step(lambda: None, 60)
        return first is threading.current_thread()

    assert run(job())


def test_the_job_goes_on_without_a_stuck_step_whose_thread_ends_when_it_returns():
    freed, stuck = threading.Event(), []

    def job():
        yield Step(lambda: stuck.append(threading.current_thread()) or freed.wait(), 0.01)
        return "done"

    assert run(job()) == "done"
    assert eventually(lambda: stuck)[0].is_alive()
    freed.set()
    eventually(lambda: not stuck[0].is_alive())


def test_the_jobs_error_reaches_the_caller_and_no_file_stays_open():
    def job():
        yield Step(lambda: None, 0)
        raise BrokenPipeError

    files = os.listdir("/proc/self/fd")
    with pytest.raises(BrokenPipeError):
        run(job())
    assert os.listdir("/proc/self/fd") == files


def test_each_step_runs_once_however_close_to_its_limit_it_ends():
    chance, done = random.Random(8), []

    def job():
        for number in range(2000):
            pause = chance.uniform(0, 2e-4)
            yield Step(lambda n=number, pause=pause: time.sleep(pause) or done.append(n), chance.uniform(0, 4e-4))

    run(job())
    eventually(lambda: sorted(done) == list(range(2000)))
