"""The parts of a page, and its HTML."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capture_ros import __version__
from capture_ros.reports import wording
from capture_ros.reports.evidence import FALSE_ALARM, Count, Evidence, Headline
from capture_ros.reports.inputs import Input
from capture_ros.tasks import Task
from capture_ros.viz.figures import svg_of

_PANEL_INCHES = (4.4, 3.5)
_WIDE_INCHES = 7
_LEGEND_CHARACTERS = 60  # that fit across a panel
_LEGEND: dict[str, Any] = {"loc": "outside lower center", "fontsize": "small", "frameon": False}


class Subject(NamedTuple):
    """What a page is asked for, besides what was fitted.

    Attributes:
        task: The robot.
        logs: Each as an input, and as `read_logs` takes it.
        were_fitted: Whether the fit is known to have used them.
        seed: For every draw.
        header: The fitted file's; empty if there is no file.
    """

    task: Task
    logs: list[tuple[Input, Any]]
    were_fitted: bool
    seed: int
    header: dict[str, Any]


class Row(NamedTuple):
    """A `count` in a table, after its `label`. So many more cases were `left_out` of it."""

    label: str
    count: Count  # type: ignore[assignment]
    left_out: int = 0


class Group(NamedTuple):
    """Some `rows` of a table, under a `title` and the `sizes` that go with them."""

    title: str
    rows: list[Row]
    sizes: str = ""


class Pictures(NamedTuple):
    """`figures` side by side, under one `caption`."""

    caption: str
    figures: Sequence[Figure]


def panels(count: int, draw: Callable[[list[Axes]], None]) -> list[Figure]:
    """So many figures of one panel each, as a narrow screen stacks them. `draw` fills `count`."""
    figures = [Figure(figsize=_PANEL_INCHES, layout="constrained") for _ in range(count)]
    draw([figure.add_subplot() for figure in figures])
    for figure in figures:
        if legend := figure.axes[0].get_legend():  # which would hide much of so small a panel
            legend.remove()
            labels = [text.get_text() for text in legend.get_texts()]
            columns = max(1, _LEGEND_CHARACTERS // (max(map(len, labels), default=0) + 5))
            figure.legend([*filter(None, legend.legend_handles)], labels, ncols=columns, **_LEGEND)
    return figures


@dataclass
class Page:
    """All that a template shows.

    Attributes:
        template: Its name, with no suffix.
        headline: The claim, and how it stands.
        evidence: Every count in its tables.
        code: The task's keys that refer to code which the claim depends on.
        inputs: The logs, and any other data but the task and the fitted file.
        pictures: In order.
        values: The template's own.
    """

    template: str
    headline: Headline
    evidence: Evidence
    code: Sequence[str]
    inputs: list[Input]
    pictures: list[Pictures]
    values: dict[str, Any] = field(default_factory=dict)

    def html(self, subject: Subject, inputs: Sequence[Input]) -> bytes:
        """The page about a `subject`. These `inputs` are listed first, and begin with the task."""
        environment = Environment(
            loader=PackageLoader("capture_ros.reports"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        for name in ("exactly", "percent", "at_most", "interval", "number", "plural", "listed"):
            environment.filters[name] = getattr(wording, name)
        environment.filters |= {"uri": _uri, "words": _words, "layout": _layout}
        environment.filters["reading"] = self.evidence.reading
        text = environment.get_template(f"{self.template}.html").render(
            self.values,
            page=self,
            subject=subject,
            inputs=[*inputs, *self.inputs],
            version=__version__,
            false_alarm=FALSE_ALARM,
        )
        return text.encode(errors="replace")  # a file's name need not be text


def _uri(figure: Figure) -> str:
    """As an image, an SVG can run no script, and its names cannot clash with another's."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg_of(figure)).decode()}"


def _layout(figures: Sequence[Figure]) -> str:
    """The classes of the box around `figures`. A phone scrolls a wide one, to keep it legible."""
    inches = figures[0].get_figwidth()
    if inches == _PANEL_INCHES[0]:
        return "panels"
    return "whole wide scrolls" if inches > _WIDE_INCHES else "whole"


def _words(figure: Figure) -> str:
    """Its title, for a reader who cannot see it."""
    return figure.get_suptitle() or figure.axes[0].get_title()
