"""Stage actors, on devices that finish a job only when the test says so."""

import math

import pytest
import trio.testing

import edgerun
from edgerun.actors.request import Request, late
from edgerun.actors.stage import Arrived, Withdrawn, connect_actors
from tests.support.engine import TWO_STAGES, doubler

HIGH, MEDIUM, LOW = range(3)


class Device:
    workers = 1  # So a stage has two slots for each priority.

    def __init__(self):
        self.jobs = {}

    def submit(self, job):
        self.jobs[job.request] = job

    def cancel(self, job):
        self.jobs.pop(job.request).finish(job.request.error)


class Bench:
    """Owns the actors of a plan with two stages."""

    name = "model"

    def __init__(self):
        self.retired = []
        self.first = Device()
        self.second = Device()
        plan = edgerun.load(doubler(), **TWO_STAGES)._plan
        self.actors = connect_actors(self, plan, {"CpuAcc": self.first, "CpuRef": self.second}.get)

    def retire(self, request, failure):
        self.retired.append((request, failure))

    async def put(self, rank, deadline=math.inf):
        request = Request((), rank, deadline)
        self.actors[0].inbox.put(Arrived(request))
        await trio.testing.wait_all_tasks_blocked()
        return request

    async def finish(self, device, request, failure=None):
        device.jobs.pop(request).finish(failure)
        await trio.testing.wait_all_tasks_blocked()

    async def withdraw(self, request):
        request.error = late()
        request.answered.set()
        for actor in self.actors:
            actor.inbox.put(Withdrawn(request))
        await trio.testing.wait_all_tasks_blocked()


@pytest.fixture
async def bench(nursery):
    bench = Bench()
    for actor in bench.actors:
        nursery.start_soon(actor.run)
    try:
        yield bench
    finally:
        for actor in bench.actors:
            actor.inbox.close()


async def test_each_priority_has_slots_of_its_own(bench):
    low = [await bench.put(LOW) for _ in range(3)]
    urgent = await bench.put(HIGH)
    assert list(bench.first.jobs) == [*low[:2], urgent]


async def test_a_free_slot_goes_to_the_earliest_deadline_and_then_the_oldest(bench):
    running = [await bench.put(LOW) for _ in range(2)]
    old, _, due = [await bench.put(LOW, deadline) for deadline in (math.inf, math.inf, 9)]
    for request in running:
        await bench.finish(bench.first, request)
    assert list(bench.first.jobs) == [due, old]


async def test_a_slot_is_held_until_the_next_stage_starts_the_request(bench):
    requests = [await bench.put(LOW) for _ in range(5)]
    for request in requests[:4]:
        await bench.finish(bench.first, request)
    assert (list(bench.first.jobs), list(bench.second.jobs)) == ([], requests[:2])
    await bench.finish(bench.second, requests[0])
    assert (list(bench.first.jobs), list(bench.second.jobs)) == (requests[4:], requests[1:3])
    assert bench.retired == [(requests[0], None)]


@pytest.mark.parametrize("which", range(7))
async def test_a_withdrawn_request_retires_once_and_gives_its_slot_back_wherever_it_is(bench, which):
    requests = [await bench.put(LOW) for _ in range(7)]
    for request in requests[:3]:
        await bench.finish(bench.first, request)
    await bench.withdraw(requests[which])
    assert bench.retired == [(requests[which], requests[which].error)]

    while device := next((device for device in (bench.first, bench.second) if device.jobs), None):
        await bench.finish(device, next(iter(device.jobs)))
    assert sorted(request.number for request, _ in bench.retired) == [request.number for request in requests]
    later = [await bench.put(LOW) for _ in range(3)]
    assert list(bench.first.jobs) == later[:2]


async def test_a_failed_request_goes_no_further(bench):
    request = await bench.put(LOW)
    failure = edgerun.BackendError("it broke")
    await bench.finish(bench.first, request, failure)
    assert (bench.retired, bench.second.jobs) == ([(request, failure)], {})
