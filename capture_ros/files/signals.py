"""A robot's states and actions: their names, their period and their topics."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from capture_ros.files.fields import FIELD
from capture_ros.files.schema import Finite, Name, NonNegative, Positive, Schema

_MAX_LATENCY = 20  # periods
_Signals = TypeVar("_Signals", bound="Signals")


class Sensor(Schema):
    """The `sensor` key: what is measured of a state that has to be estimated.

    Attributes:
        noise: The standard deviation of each state that is measured. The others are not.
        latency: The seconds by which a measurement is older than its row or its stamp.
    """

    noise: dict[Name, Positive] = Field(min_length=1)
    latency: NonNegative = 0.0


class Signals(Schema):
    """All that reading a log takes. Each field is the task's key of that name.

    Attributes:
        state: The d state names, in order.
        action: The m action names, in order.
        angles: State names that are in radians, and wrap at ±π.
        quaternions: Groups of four state names, with the scalar first.
        period: Seconds from one row to the next.
        topics: For each topic, the message field that gives each name.
        messages: The .msg files of types that a bag does not define.
        setpoint: State names that a setpoint moves.
        stop: The action that stops the robot; zero for each name that is left out.
        command_timeout: Seconds of silence after which the robot's driver stops it; never, if None.
        command_type: The type of the action topic; if None, the one that its fields tell.
        sensor: What logs and topics hold, if that is not the state itself.
    """

    state: tuple[Name, ...] = Field(min_length=1)
    action: tuple[Name, ...] = ()
    angles: tuple[Name, ...] = ()
    quaternions: tuple[tuple[Name, Name, Name, Name], ...] = ()
    period: Positive

    topics: dict[Name, dict[Name, Annotated[str, Field(pattern=FIELD)]]] = Field(
        default_factory=dict
    )
    messages: tuple[Path, ...] = ()
    setpoint: tuple[Name, ...] = ()
    stop: dict[Name, Finite] = Field(default_factory=dict)
    command_timeout: Positive | None = None
    command_type: Annotated[str, Field(pattern=r"^\w+/msg/\w+$")] | None = None
    sensor: Sensor | None = None

    @property
    def sensed(self: _Signals) -> _Signals:
        """The signals as logs and topics have them: only the states that the sensor measures."""
        if not self.sensor:
            return self
        state, angles = (
            tuple(name for name in names if name in self.sensor.noise)
            for names in (self.state, self.angles)
        )
        keys = {"state": state, "angles": angles, "sensor": None}
        return self.subset(type(self)).model_copy(update=keys)

    @cached_property
    def sensor_axes(self) -> NDArray[np.int64]:
        """Where each measured state (k,) stands in the state. With no sensor, they are all."""
        return self.axes(self.sensed.state)

    def sensor_noise(self, names: Iterable[str]) -> NDArray[np.float64]:
        """The sensor's standard deviation for each of `names`, which it must measure."""
        assert self.sensor
        return np.array([self.sensor.noise[name] for name in names])

    @property
    def latency(self) -> int:
        """The sensor's, in whole periods."""
        return round(self.sensor.latency / self.period) if self.sensor else 0

    def padded(self, measurements: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sensor's `measurements` (…, k) as states (…, d), with zeros for all the others."""
        states = np.zeros((*measurements.shape[:-1], len(self.state)))
        states[..., self.sensor_axes] = measurements
        return states

    def axes(self, names: Iterable[str]) -> NDArray[np.int64]:
        """Where each of `names` stands in the state."""
        return np.array([self.state.index(name) for name in names], np.int64)

    @property
    def setpoint_actions(self) -> tuple[str, ...]:
        """The action that gives each of the `setpoint` names, or none if that cannot be told.

        Those named setpoint_NAME do. So do all the actions, if they are as many: by their names
        where those say which is which, as goal_x does, and else in order.
        """
        named = tuple(f"setpoint_{name}" for name in self.setpoint)
        if {*named} <= {*self.action}:
            return named
        if len(self.action) != len(self.setpoint):
            return ()
        matches = tuple(
            action for name in self.setpoint for action in self.action if name in action.split("_")
        )
        return matches if sorted(matches) == sorted(self.action) else self.action

    @property
    def stop_values(self) -> dict[str, float]:
        """What stopping the robot sets each action to. A setpoint's are left out, as they hold."""
        held = self.setpoint_actions
        return {name: 0.0 for name in self.action if name not in held} | self.stop

    @cached_property
    def is_angle(self) -> NDArray[np.bool_]:
        """Whether each state (d,) wraps at ±π."""
        return np.isin(self.state, self.angles)

    @cached_property
    def setpoint_axes(self) -> NDArray[np.int64]:
        """Where each of the `setpoint` names (s,) stands in the state."""
        return self.axes(self.setpoint)

    @cached_property
    def quaternion_axes(self) -> NDArray[np.int64]:
        """Where each quaternion's names stand in the state: (quaternions, 4)."""
        return self.axes(name for group in self.quaternions for name in group).reshape(-1, 4)

    @property
    def in_quaternion(self) -> NDArray[np.bool_]:
        """Whether each state (d,) is part of a quaternion."""
        return np.isin(self.state, self.quaternions)

    @model_validator(mode="after")
    def _signals_agree(self) -> "Signals":
        columns = [name.lower() for name in ("episode", "t", *self.state, *self.action)]
        rotations = [*self.angles, *(name for group in self.quaternions for name in group)]
        mapped = [name for fields in self.topics.values() for name in fields]
        require_distinct(columns, rotations, self.setpoint)
        require_among(self.state, angles=self.angles, quaternions=rotations, setpoint=self.setpoint)
        require_among(self.action, stop=self.stop)
        require_among(self.state, **{"sensor.noise": self.sensor.noise if self.sensor else ()})
        if self.latency > _MAX_LATENCY:
            raise ValueError(f"sensor.latency: is over {_MAX_LATENCY} periods; give it in seconds")
        if self.sensor and (self.quaternions or self.setpoint):
            raise ValueError("sensor: a task with quaternions or a setpoint can have none")
        sensed = self.sensed.state
        require_among(("episode", *sensed, *self.action), topics=mapped)
        for name in (*sensed, *self.action) if self.topics else ():
            if mapped.count(name) != 1:
                raise ValueError(f"topics: give '{name}' one field, of one topic")
        if self.setpoint != self.state and len(self.setpoint) == len(self.state):
            raise ValueError("setpoint: list all the names in the state's order, or only some")
        return self


def require_distinct(*lists: Sequence[str]) -> None:
    """Raise ValueError if any one of the `lists` has a name twice."""
    for names in lists:
        for name in names:
            if names.count(name) > 1:
                raise ValueError(
                    f"the name '{name}' is used twice; names must differ from each other "
                    "in more than letter case, and from 'episode' and 't'"
                )


def require_among(known: Collection[str], /, **names_by_key: Iterable[str]) -> None:
    """Raise ValueError, which blames the key, for any of `names_by_key` that is not `known`."""
    for key, names in names_by_key.items():
        for name in names:
            if name not in known:
                raise ValueError(f"{key}: '{name}' is not one of {list(known)}")


def require_ordered(key: str, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Raise ValueError, which blames `key`, for any of `ranges` that is not [lower, upper]."""
    for name, (lower, upper) in ranges.items():
        if not lower <= upper:
            raise ValueError(f"{key}.{name} is {[lower, upper]}; give [lower, upper]")
