import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardwatch.clinical.messages import Tick
from wardwatch.stream.embedded.backlog import MAX_WAITING, Backlog
from wardwatch.stream.runtime import Overloaded


def ticks(stays):
    return [Tick(stay=stay, time=datetime(2027, 1, 1, tzinfo=UTC)) for stay in stays]


@given(st.text("abc", max_size=200))
def test_every_message_is_taken_once_and_each_stay_keeps_its_order(stays):
    async def main():
        backlog, taken = Backlog(), []
        done = backlog.add(ticks(stays), [])
        while backlog:
            assert not done.done()
            turns = backlog.next_round()
            taken += [position for _, positions in turns for position in positions]
            backlog.finish(turns)
        assert await done == []
        return taken

    by_stay = stays.__getitem__
    assert sorted(asyncio.run(main()), key=by_stay) == sorted(range(len(stays)), key=by_stay)


def test_a_live_message_does_not_wait_for_a_bulk_upload_and_the_queue_is_bounded():
    async def main():
        backlog = Backlog()
        bulk, live = backlog.add(ticks("a" * (MAX_WAITING - 1)), []), backlog.add(ticks("b"), [])
        with pytest.raises(Overloaded):
            backlog.add(ticks("c"), [])
        backlog.finish(backlog.next_round())
        assert live.done()
        assert not bulk.done()
        backlog.add(ticks("c"), [])

    asyncio.run(main())
