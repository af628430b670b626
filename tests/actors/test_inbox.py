"""The channel into a stage."""

import math

import trio

from edgerun.actors.inbox import Inbox
from edgerun.actors.request import Request

HIGH, MEDIUM, LOW = range(3)


def put(inbox, rank, deadline=math.inf):
    request = Request((), rank, deadline)
    inbox.put(request)
    return request


async def admitted(inbox):
    """Whatever it lets in without waiting."""
    found = []
    with trio.move_on_after(1):
        async for request in inbox:
            found.append(request)
    return found


async def test_the_most_urgent_is_admitted_first(autojump_clock):
    inbox = Inbox(math.inf)
    low, old, new, due, high = (put(inbox, *how) for how in ([LOW], [MEDIUM], [MEDIUM], [MEDIUM, 9], [HIGH]))
    assert await admitted(inbox) == [high, due, old, new, low]


async def test_each_priority_has_slots_of_its_own(autojump_clock):
    inbox = Inbox(1)
    first, second = put(inbox, LOW), put(inbox, LOW)
    assert await admitted(inbox) == [first]
    urgent = put(inbox, HIGH)
    assert await admitted(inbox) == [urgent]
    first.retire()
    assert await admitted(inbox) == [second]


async def test_a_slot_is_held_until_the_next_stage_admits_the_request(autojump_clock):
    inbox, following = Inbox(1), Inbox(1)
    first, second = put(inbox, LOW), put(inbox, LOW)
    await admitted(inbox)
    following.put(first)
    assert await admitted(inbox) == []
    assert await admitted(following) == [first]
    assert await admitted(inbox) == [second]


async def test_a_newcomer_is_admitted_at_once_only_if_it_passes_nobody(autojump_clock):
    inbox, first = Inbox(1), Request((), LOW)
    assert inbox.admit_now(first)
    assert not inbox.admit_now(Request((), LOW))
    second = put(inbox, LOW)
    first.retire()
    assert not inbox.admit_now(Request((), LOW))
    assert await admitted(inbox) == [second]


async def test_an_abandoned_request_leaves_and_retires(autojump_clock):
    inbox, retired = Inbox(1), []
    request = put(inbox, LOW)
    request.on_retire.append(retired.append)
    request.abandon()
    assert (await admitted(inbox), retired) == ([], [request])


async def test_closing_ends_the_iteration():
    inbox = Inbox(1)
    inbox.close()
    assert [request async for request in inbox] == []
