"""Background loops whose failure is never silent."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any


@asynccontextmanager
async def beside(
    *loops: Coroutine[Any, Any, None], stop: Callable[[], None] | None = None
) -> AsyncIterator[None]:
    """Run loops beside a block. If one fails, the block is cancelled and raises that error.

    Afterwards they are cancelled or, given `stop`, asked to finish and waited for.
    """
    owner = asyncio.current_task()
    tasks = [asyncio.create_task(loop) for loop in loops]

    def interrupt(task: asyncio.Task[None]) -> None:
        if owner and not task.cancelled() and task.exception():
            owner.cancel()

    for task in tasks:
        task.add_done_callback(interrupt)
    try:
        yield
    finally:
        for task in tasks:
            task.remove_done_callback(interrupt)
            if not stop:
                task.cancel()
        if stop:
            stop()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome
