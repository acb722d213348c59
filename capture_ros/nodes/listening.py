"""Subscribing, so that no message can end a node."""

import inspect
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from capture_ros.errors import InputError

QUEUE = 20
LONGEST_REASON = 1000  # characters; a reason may quote the message or the request


def listen(
    node: Node,
    form: type,
    topic: str,
    callback: Callable[[Any], Any],
    qos: Any = QUEUE,
    **more: Any,
) -> Any:
    """Subscribe. A message for which the callback raises InputError is dropped with a warning.

    Args:
        node: The subscriber.
        form: The message's class.
        topic: Its name.
        callback: A function or a coroutine, which takes the message.
        qos: A profile, or the length of the queue.
        **more: Further options for `create_subscription`.

    Returns:
        The subscription.
    """

    async def guarded(message: Any) -> None:
        try:
            if inspect.isawaitable(rest := callback(message)):
                await rest
        except InputError as error:
            warning = f"Left a message on {topic} unanswered: {error}"
            node.get_logger().warning(warning[:LONGEST_REASON], throttle_duration_sec=1)

    return node.create_subscription(form, topic, guarded, qos, **more)


def drain(subscription: Any, callback: Callable[[Any], Any]) -> None:
    """Pass each message that waits for a `subscription` to a `callback`, now.

    The executor takes one from each queue in turn. On a busy machine a fast topic's queue would
    stay full, and all that is read from it would be old.
    """
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        callback(taken[0])
