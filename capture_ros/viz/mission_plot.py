"""Panels that show how often missions failed at each setting, and how long they took."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from capture_ros.viz.colours import LABEL_COLOURS

_RESULTS = {True: ("passed", LABEL_COLOURS[0]), False: ("did not pass", LABEL_COLOURS[1])}


class Setting(NamedTuple):
    """What was found at the setting of this `name`.

    Attributes:
        share: Of its missions that failed.
        bound: On their true share.
        seconds: The mean time of a success, if that is known.
        passed: Whether it passed its test.
    """

    name: str
    share: float
    bound: float
    seconds: float | None
    passed: bool


def draw_failures(panel: Axes, settings: Sequence[Setting], asked: float, knob: str) -> None:
    """Draw in a `panel` the failures at the `settings` of a `knob`, beside the rate `asked` for."""
    _draw_bars(panel, settings, [100 * one.bound for one in settings], knob)
    shares = [100 * one.share for one in settings]
    panel.plot(shares, "ko", clip_on=False, zorder=3, label="seen")
    panel.axhline(100 * asked, color="black", linestyle="--", label="asked for")
    panel.set(title="Failures, and their upper bound", ylabel="% of missions")
    panel.legend()


def draw_times(panel: Axes, settings: Sequence[Setting], knob: str) -> None:
    """Draw in a `panel` how long a mission took at each of the `settings` of a `knob`."""
    _draw_bars(panel, settings, [one.seconds or math.nan for one in settings], knob)
    panel.set(title="Mean time of a success", ylabel="Seconds")
    panel.legend()


def _draw_bars(panel: Axes, settings: Sequence[Setting], heights: list[float], knob: str) -> None:
    for passed, (label, colour) in _RESULTS.items():
        if places := [index for index, one in enumerate(settings) if one.passed == passed]:
            own = [heights[place] for place in places]
            panel.bar(places, own, 0.5, color=colour, alpha=0.7, label=label)
    panel.set_xticks(range(len(settings)), [one.name for one in settings])
    panel.set(xlabel=knob, xlim=(-0.8, len(settings) - 0.2))
