"""An actor's queue of messages."""

import trio.testing

from edgerun.actors.inbox import Inbox


async def test_messages_arrive_in_order_until_the_inbox_is_closed(nursery):
    inbox = Inbox()
    read = []

    async def actor():
        async for message in inbox:
            read.append(message)
        read.append("end")

    nursery.start_soon(actor)
    inbox.put(1)
    await trio.testing.wait_all_tasks_blocked()
    assert read == [1]
    inbox.put(2)
    inbox.put(3)
    inbox.close()
    await trio.testing.wait_all_tasks_blocked()
    assert read == [1, 2, 3, "end"]
