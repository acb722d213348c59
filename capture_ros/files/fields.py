"""The mapping from the fields of messages to a task's names, for bags and live topics alike."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from capture_ros.errors import InputError

_PATH = r"[a-zA-Z]\w*(\[[^\]]+\])?(\.[a-zA-Z]\w*(\[[^\]]+\])?)*"
FIELD = rf"^({_PATH}|(roll|pitch|yaw)\({_PATH}\))$"
_ANGLES: dict[str, Callable[[Any], float]] = {
    "roll": lambda q: math.atan2(2 * (q.w * q.x + q.y * q.z), q.w**2 - q.x**2 - q.y**2 + q.z**2),
    "pitch": lambda q: math.asin(max(-1, min(1, 2 * (q.w * q.y - q.z * q.x)))),
    "yaw": lambda q: math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2),
}


def _getter(field: str) -> Callable[[Any], float]:
    angle, _, path = field.removesuffix(")").rpartition("(")
    steps = re.findall(r"(\w+)(?:\[([^\]]+)\])?", path)
    convert = _ANGLES.get(angle, float)

    def get(value: Any) -> float:
        for name, index in steps:
            holder = value
            value = getattr(holder, name)
            if index.isdigit():
                value = value[int(index)]
            elif index:  # a joint's name, which some messages do not hold
                names = list(holder.name)
                if index not in names or names.index(index) >= len(value):
                    return math.nan
                value = value[names.index(index)]
        return convert(value)

    return get


class Fields:
    """Reads the values that one topic gives from its messages.

    Args:
        topic: The topic's name.
        fields: For each of the task's names, a field such as `yaw(pose.orientation)`.

    Attributes:
        names: Those names, in the order of the values.
    """

    def __init__(self, topic: str, fields: Mapping[str, str]) -> None:
        self.topic = topic
        self.names = tuple(fields)
        self._getters = [(field, _getter(field)) for field in fields.values()]

    def __call__(self, message: Any) -> list[float]:
        """A value for each name, or NaN where `message` lacks that index or joint.

        Raises InputError if its type has no number at a field.
        """
        values = []
        for field, get in self._getters:
            try:
                values.append(get(message))
            except IndexError:
                values.append(math.nan)
            except (AttributeError, TypeError, ValueError):
                type_name = type(message).__name__.rpartition("__")[2]
                raise InputError(
                    f"topics: {self.topic}: a {type_name} has no number at '{field}'; "
                    "mend the field"
                ) from None
        return values
