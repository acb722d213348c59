"""What a bag shows of a robot."""

from dataclasses import dataclass, field

from capture_ros.tasks.from_bag.topics import Signal


@dataclass
class Robot:
    """A robot's states and actions. Each attribute but `notes` is the task's key of that name.

    Attributes:
        notes: What the user should know of the choices, in whole sentences.
    """

    state: list[Signal] = field(default_factory=list)
    action: list[Signal] = field(default_factory=list)
    angles: list[str] = field(default_factory=list)
    configuration: list[str] = field(default_factory=list)
    pose: list[str] = field(default_factory=list)
    world_frame: list[list[str]] = field(default_factory=list)
    setpoint: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_setpoint(self, name: str, command: Signal) -> None:
        """Add the action `command`, as the setpoint of the state `name`."""
        self.setpoint.append(name)
        self.action.append(command._replace(name=f"setpoint_{name}"))
