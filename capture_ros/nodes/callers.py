"""Calling a service from a callback, with a deadline."""

import time
from typing import Any

from rclpy.node import Node
from rclpy.task import Future

from capture_ros.errors import InputError
from capture_ros.nodes.spinning import STEADY


class Caller:
    """A client that awaits one reply at a time.

    Args:
        node: The caller.
        form: The service's class.
        name: Its name.
        timeout: Seconds to wait for a reply.
    """

    def __init__(self, node: Node, form: Any, name: str, timeout: float) -> None:
        self._client = node.create_client(form, name)
        self._form = form
        self._name = name
        self._timeout = timeout
        self._waiting: tuple[Future, float] | None = None
        node.create_timer(timeout / 4, self._expire, clock=STEADY)

    def _expire(self) -> None:
        if self._waiting:
            future, deadline = self._waiting
            if not future.done() and time.monotonic() > deadline:
                self._client.remove_pending_request(future)
                future.set_result(None)

    async def __call__(self, **fields: Any) -> Any:
        """The reply to a request with these `fields`.

        Raises:
            InputError: There is no server, or it is late, or it refuses.
        """
        if not self._client.service_is_ready():
            raise InputError(f"{self._name} is not running")
        future = self._client.call_async(self._form.Request(**fields))
        self._waiting = future, time.monotonic() + self._timeout
        reply = await future
        if reply is None:
            raise InputError(f"{self._name} did not answer in {self._timeout:g} s")
        if not reply.ok:
            raise InputError(f"{self._name} refused: {reply.message}")
        return reply
