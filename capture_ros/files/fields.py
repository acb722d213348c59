"""Where a number is in a message, for bags and live topics alike."""

import math
import re
from collections.abc import Callable
from typing import Any

from capture_ros.errors import InputError

_PATH = r"[a-zA-Z]\w*(\[[^\]]+\])?(\.[a-zA-Z]\w*(\[[^\]]+\])?)*"
FIELD = rf"^({_PATH}|(roll|pitch|yaw)\({_PATH}\))$"
_STEP = r"(\w+)(?:\[([^\]]+)\])?"
_POSITION = r"(^|\.)(position|translation|point)\.[xyz]$"
# An IMU's bare `orientation` is left out, as its header names the sensor's own frame.
_ATTITUDE = r"(pose\.orientation|transform\.rotation)(\.[xyzw])?$"
_ANGLES: dict[str, Callable[[Any], float]] = {
    "roll": lambda q: math.atan2(2 * (q.w * q.x + q.y * q.z), q.w**2 - q.x**2 - q.y**2 + q.z**2),
    "pitch": lambda q: math.asin(max(-1, min(1, 2 * (q.w * q.y - q.z * q.x)))),
    "yaw": lambda q: math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2),
}

Transform = Callable[[Any], Any]
"""Takes a point or a quaternion in one frame, and gives it in another."""


def frame_name(text: str) -> str:
    """A frame's name in `text`, without the leading slash that tf once had."""
    return text.lstrip("/")


class MessageField:
    """One field of a `topic`'s messages, whose `text` is such as `yaw(pose.orientation)`.

    If it `is_strict`, a number that is not finite is an error, and so is a quaternion of zeros.

    Attributes:
        is_pose: Whether it is part of a position or an attitude in the frame of its header.
        child_frame: The `child_frame_id` that last went with it; empty if none did.
    """

    def __init__(self, topic: str, text: str, is_strict: bool = False) -> None:
        self._is_strict = is_strict
        self.child_frame = ""
        self._topic = topic
        self._text = text
        angle, _, path = text.removesuffix(")").rpartition("(")
        self.is_pose = bool(re.search(f"{_POSITION}|{_ATTITUDE}", path))
        self._steps = re.findall(_STEP, path)
        self._number = _ANGLES.get(angle, float)
        if self.is_pose and not angle:
            axis = self._steps.pop()[0]
            self._number = lambda vector: float(getattr(vector, axis))
        self._first_frame: str | None = None

    def read(self, message: Any, transform: Transform | None = None) -> tuple[float, Any]:
        """The number in `message`, and the header that goes with it, or else None.

        The number is NaN if the message lacks that index, joint or frame. A pose is first put
        through any `transform`.

        Raises:
            InputError: The type has no number at this field, or the field chooses by its place
                among the transforms of several frames.
        """
        value = message
        header = getattr(message, "header", None)
        try:
            for name, index in self._steps:
                self.child_frame = getattr(value, "child_frame_id", self.child_frame)
                value = self._element(value, name, index) if index else getattr(value, name)
                if header is None:
                    header = getattr(value, "header", None)
            number = self._number(transform(value) if transform and self.is_pose else value)
            if self._is_strict:
                self._require_valid(number, value)
            return number, header
        except IndexError:
            return math.nan, None
        except InputError:
            raise
        except (AttributeError, TypeError, ValueError):
            raise self._mismatch(message, "number") from None

    def write(self, message: Any, number: float) -> None:
        """Put a `number` in a live `message`. An array grows to hold its index.

        Raises:
            InputError: The type has no float at this field.
        """
        *parents, (leaf, index) = re.findall(_STEP, self._text)
        holder = message
        try:
            for name, place in parents:
                holder = getattr(holder, name)[int(place)] if place else getattr(holder, name)
            old = getattr(holder, leaf)
            if index:
                for _ in range(int(index) + 1 - len(old)):
                    old.append(0.0)
                old[int(index)] = number
            elif isinstance(old, float):
                setattr(holder, leaf, number)
            else:
                raise self._mismatch(message, "float to set")
        except InputError:
            raise
        except (AttributeError, IndexError, TypeError, ValueError):
            raise self._mismatch(message, "float to set") from None

    def _mismatch(self, message: Any, what: str) -> InputError:
        type_name = type(message).__name__.rpartition("__")[2]
        return InputError(
            f"topics: {self._topic}: a {type_name} has no {what} at '{self._text}'; mend the field"
        )

    def _require_valid(self, number: float, value: Any) -> None:
        if not math.isfinite(number):
            raise InputError(f"{self._topic}: {self._text} is {number}")
        if hasattr(value, "w") and not any(getattr(value, axis) for axis in "xyzw"):
            raise InputError(f"{self._topic}: the quaternion of {self._text} is zero")

    def _element(self, holder: Any, name: str, index: str) -> Any:
        """An array's element by its place, its joint or its child frame. Else IndexError."""
        elements = getattr(holder, name)
        if index.isdigit():
            element = elements[int(index)]
            if hasattr(element, "child_frame_id"):
                self._require_one_frame(name, frame_name(element.child_frame_id))
            return element
        if name == "transforms" and not hasattr(holder, "name"):
            labels = [frame_name(element.child_frame_id) for element in elements]
            index = frame_name(index)
        else:
            labels = list(holder.name)
        if index not in labels:
            raise IndexError(index)
        return elements[labels.index(index)]

    def _require_one_frame(self, name: str, child_frame: str) -> None:
        if self._first_frame is None:
            self._first_frame = child_frame
        if child_frame != self._first_frame:
            raise AmbiguousFieldError(
                f"topics: {self._topic}: '{self._text}' is at times the frame "
                f"'{self._first_frame}', and at times '{child_frame}'; choose by the child frame, "
                f"as in {name}[{self._first_frame}]"
            )


class AmbiguousFieldError(InputError):
    """A field stands for several things, so none of its values can be trusted."""
