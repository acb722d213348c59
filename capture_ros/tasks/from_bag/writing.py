"""A draft as a task file, with a comment for each key."""

import math
import textwrap
from typing import Any

import yaml

from capture_ros.tasks.from_bag.draft import Draft

_COMMENTS = {
    "state": "What is measured, in SI units.",
    "action": "What is commanded.",
    "angles": "The states that wrap at ±π.",
    "period": "Seconds from one step to the next.",
    "configuration": "The states that regions are drawn over.",
    "regions": "How many periods ahead they reach.",
    "pose": "Motion does not depend on these. The other states are in the robot's own frame.",
    "world_frame": "But these are in the world's frame.",
    "setpoint": "The states that the actions named setpoint_NAME are goals for.",
    "controls": "The range of each action in the bag. Widen it to what the robot may be given.",
    "footprint": "The robot's outline, in metres in its own frame, with x ahead. For the shield.",
    "command_timeout": "Seconds without a command after which the robot stops by itself.",
    "command_type": "The type of message that the robot obeys.",
}
# For a vehicle, these are offered as lines to fill in if the bag does not tell them.
_EXAMPLES = {
    "footprint": [[0.2, 0.15], [-0.2, 0.15], [-0.2, -0.15], [0.2, -0.15]],
    "command_timeout": 0.5,
}


def task_text(draft: Draft) -> str:
    """The YAML of `draft`, under comments on what was chosen."""
    keys = draft.keys
    lines = ["# Written by `capture init` from a bag. Edit it freely."]
    for note in draft.notes:
        lines += _comment(note)
    for topic, why in draft.passed_over.items():
        lines += _comment(f"Passed over {topic}, which {why}.")
    for key, comment in _COMMENTS.items():
        if key in keys:
            lines += ["", f"# {comment}", f"{key}: {_inline(keys[key])}"]
        elif key in _EXAMPLES and "pose" in keys:
            lines += ["", f"# {comment}", "# The bag does not tell; if you know it, fill it in:"]
            lines.append(f"# {key}: {_inline(_EXAMPLES[key])}")
    lines += ["", "# The field that gives each name, in bags and on the live robot."]
    topics = yaml.safe_dump({"topics": keys["topics"]}, sort_keys=False, allow_unicode=True)
    return "\n".join([*lines, topics])


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(text, 98)]


def _inline(value: Any) -> str:
    """`value` as YAML on one line."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return text.strip()[1:-1]
