import asyncio

import pytest

from wardwatch.stream.tasks import beside


def test_a_failing_loop_ends_the_block_with_its_error():
    async def fail():
        raise KeyError

    async def main():
        async with beside(fail(), asyncio.Event().wait()):
            await asyncio.Event().wait()

    with pytest.raises(KeyError):
        asyncio.run(main())


def test_a_loop_that_is_asked_to_stop_finishes_its_work():
    asked, finished = asyncio.Event(), []

    async def loop():
        await asked.wait()
        finished.append(True)

    async def main():
        async with beside(loop(), stop=asked.set):
            pass

    asyncio.run(main())
    assert finished
