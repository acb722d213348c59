"""Live transforms between frames, from tf2."""

from types import SimpleNamespace
from typing import Any

from rclpy.node import Node
from rclpy.time import Time

from capture_ros.files.clocks import LONGEST_LATENCY
from capture_ros.files.fields import Transform
from capture_ros.files.samples import FrameError, nanoseconds
from capture_ros.nodes.listening import drain


class Transforms:
    """Looks transforms up for a `node`. It listens to /tf only once one is needed."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._listener: Any = None

    def lookup(self, target: str, source: str, stamp: int) -> Transform:
        """What `find` gives for a pose's `target`, `source` and `stamp`, as a function."""
        try:
            return _applier(self.find(target, source, stamp))
        except FrameError as error:
            raise FrameError(
                f"a pose in {error}, or publish every pose in one frame, "
                "and leave the parameter 'frame' empty"
            ) from None

    def find(self, target: str, source: str, stamp: int, oldest: int = LONGEST_LATENCY) -> Any:
        """The geometry_msgs Transform from the frame `source` to `target`, at `stamp` nanoseconds.

        If tf2 has not reached that time, its latest serves, up to `oldest` nanoseconds before.

        Raises:
            FrameError: There is none, or tf2_ros is not installed.
        """
        problem = f"the frame '{source}' is needed in '{target}'"
        try:
            import tf2_ros
        except ImportError:
            raise FrameError(f"{problem}; install tf2_ros") from None
        if self._listener is None:
            self._listener = tf2_ros.TransformListener(tf2_ros.Buffer(), self._node)
        buffer = self._listener.buffer
        for time in (stamp, 0):  # to tf2, 0 is the latest
            if buffer.can_transform(target, source, Time(nanoseconds=time)):
                found = buffer.lookup_transform(target, source, Time(nanoseconds=time))
                own_stamp = nanoseconds(found.header.stamp)  # 0, if it is static
                if not (stamp and own_stamp) or stamp - own_stamp < oldest:
                    return found.transform
        raise FrameError(f"{problem}; broadcast that transform")

    def catch_up(self) -> None:
        """Read every transform that is waiting."""
        if self._listener:
            drain(self._listener.tf_sub, self._listener.callback)

    def forget(self) -> None:
        """Drop all but the static transforms, as tf2 would ignore those of a restarted clock."""
        if self._listener:
            self._listener.buffer.clear()


def _applier(transform: Any) -> Transform:
    """A geometry_msgs Transform as a function."""
    from scipy.spatial.transform import Rotation

    turn = Rotation.from_quat(_parts(transform.rotation, "xyzw"))
    shift = _parts(transform.translation, "xyz")

    def apply(value: Any) -> Any:
        if hasattr(value, "w"):
            axes, moved = "xyzw", (turn * Rotation.from_quat(_parts(value, "xyzw"))).as_quat()
        else:
            axes, moved = "xyz", turn.apply(_parts(value, "xyz")) + shift
        return SimpleNamespace(**dict(zip(axes, moved, strict=True)))

    return apply


def _parts(vector: Any, axes: str) -> list[float]:
    return [getattr(vector, axis) for axis in axes]
