"""Long work within a callback, which lets the node's other callbacks run."""

from collections.abc import Callable
from concurrent import futures
from typing import Any, TypeVar

from rclpy.node import Node
from rclpy.task import Future

_Result = TypeVar("_Result")


class Waiter:
    """Resumes the coroutines of a `node` from its executor's own thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._thread = futures.ThreadPoolExecutor(1)
        self._waiting: list[tuple[Callable[[], bool], Future]] = []
        self._wake = node.create_guard_condition(self._resume)

    def _resume(self) -> None:
        for ready, future in self._waiting:
            if ready():
                future.set_result(None)
        self._waiting = [pair for pair in self._waiting if not pair[1].done()]

    async def pause(self, ready: Callable[[], bool] = lambda: True) -> None:
        """Let the node's other callbacks run, at least until `ready`."""
        future = Future(executor=self._node.executor)
        self._waiting.append((ready, future))
        self._wake.trigger()
        await future

    async def in_thread(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """The result of `work(*arguments)`, done on a thread after any that was given before."""
        job = self._thread.submit(work, *arguments)
        job.add_done_callback(lambda _: self._wake.trigger())
        await self.pause(job.done)
        return job.result()
