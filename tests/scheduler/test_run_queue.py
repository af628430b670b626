"""The order in which jobs leave a device's queue."""

import math
import random
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pytest

from edgerun.actors.request import Request
from edgerun.scheduler.run_queue import RunQueue

HIGH, MEDIUM, LOW = range(3)


class Owner(NamedTuple):
    number: int


class Actor(NamedTuple):
    owner: Owner
    latest_seconds: float


LIGHT = Actor(Owner(1), 1)
HEAVY = Actor(Owner(2), 8)


@dataclass(eq=False)
class Job:
    request: Request
    is_paused: bool
    actor: Actor


def job(rank, deadline=math.inf, started=False, stage=LIGHT):
    return Job(Request((), rank, deadline), started, stage)


def filled(*jobs):
    queue = RunQueue()
    for one in jobs:
        queue.push(one)
    return queue


def test_a_job_that_was_stopped_resumes_before_an_earlier_deadline():
    fresh, stopped = job(LOW, 1), job(LOW, 2, started=True)
    assert filled(fresh, stopped).pop()[0] is stopped


def test_a_job_that_runs_on_its_turn_cannot_be_preempted_by_those_it_passed():
    queue = filled(job(LOW), *(job(MEDIUM) for _ in range(4)))
    popped = [queue.pop() for _ in range(4)]
    assert [(one.request.rank, shield) for one, shield in popped] == [(MEDIUM, MEDIUM)] * 3 + [(LOW, MEDIUM)]


def test_bursts_of_urgent_jobs_never_wait_for_a_lesser_turn():
    queue = filled(*(job(LOW) for _ in range(9)))
    for _ in range(5):
        for _ in range(10):
            queue.push(job(HIGH))
        assert [queue.pop()[0].request.rank for _ in range(11)] == [HIGH] * 10 + [LOW]


def test_a_deadline_goes_first_whatever_time_its_model_has_had():
    queue = filled(job(LOW), *(job(LOW, 1, stage=HEAVY) for _ in range(3)))
    assert [queue.pop()[0].actor for _ in range(4)] == [HEAVY, HEAVY, HEAVY, LIGHT]


def test_a_light_model_does_not_wait_behind_a_heavy_ones_backlog_and_earns_nothing_by_resting():
    queue = filled(*(job(LOW, stage=HEAVY) for _ in range(99)))
    for _ in range(50):
        queue.pop()
    for _ in range(99):
        queue.push(job(LOW))
    assert [queue.pop()[0].actor for _ in range(27)] == ([LIGHT] * 8 + [HEAVY]) * 3


@pytest.mark.parametrize("seed", range(10))
def test_busy_models_get_equal_time_and_each_is_served_oldest_first(seed):
    rng = random.Random(seed)
    stages = [Actor(Owner(name), rng.uniform(1, 20)) for name in "abcd"]
    queue = filled(*(job(LOW, stage=stage) for stage in rng.sample(stages * 200, 800)))
    served, latest = dict.fromkeys(stages, 0), dict.fromkeys(stages, -1)
    for _ in range(200):
        one, _ = queue.pop()
        assert one.request.number > latest[one.actor]
        latest[one.actor] = one.request.number
        served[one.actor] += one.actor.latest_seconds
        assert max(served.values()) - min(served.values()) <= 20


@pytest.mark.parametrize("seed", range(30))
def test_any_history_keeps_order_loses_nothing_and_starves_nobody(seed):
    rng, queue, waiting, passed_over = random.Random(seed), RunQueue(), [], Counter()
    mix, arrivals = [rng.random() for _ in range(3)], rng.uniform(0.45, 0.7)
    for _ in range(1000):
        if (draw := rng.random()) < arrivals:
            waiting.append(job(rng.choices(range(3), mix)[0], rng.choice([math.inf, rng.randrange(20)])))
            queue.push(waiting[-1])
        elif not waiting:
            assert queue.pop() is None
        elif draw > 0.95:
            gone = waiting.pop(rng.randrange(len(waiting)))
            assert [queue.remove(gone), queue.remove(gone)] == [True, False]
        else:
            one, shield = queue.pop()
            rank = one.request.rank
            peers = [other for other in waiting if other.request.rank == rank]
            assert one is min(peers, key=lambda other: other.request.deadline)  # The oldest, of equal deadlines.
            assert shield == min(other.request.rank for other in waiting)
            waiting.remove(one)
            busy = {other.request.rank for other in waiting} - {rank}
            passed_over = Counter({other: passed_over[other] + 1 for other in busy})
            # At most two rounds, in which high may run dry and so start its turns afresh around each of medium's.
            assert max(passed_over.values(), default=0) <= 2 * (4 * 12 + 3)
        assert len(queue) == len(waiting)


@pytest.mark.parametrize("seed", range(10))
def test_once_all_are_busy_every_sixteen_jobs_are_twelve_three_and_one(seed):
    rng, queue = random.Random(seed), RunQueue()
    for _ in range(rng.randrange(200)):
        queue.push(job(rng.randrange(3)))
        if rng.random() < 0.7:
            queue.pop()
    for rank in [HIGH, MEDIUM, LOW] * 100:
        queue.push(job(rank))
    ranks = [queue.pop()[0].request.rank for _ in range(96)]
    for start in range(16, 80):
        assert Counter(ranks[start : start + 16]) == {HIGH: 12, MEDIUM: 3, LOW: 1}


def test_a_job_that_resumes_is_not_charged_again():
    queue = filled(job(LOW, started=True, stage=HEAVY), job(LOW, stage=HEAVY), job(LOW))
    assert [queue.pop()[0].actor for _ in range(3)] == [HEAVY, HEAVY, LIGHT]
