"""Saving a figure: as the file that `--plot` names, or as a picture for a report."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from capture_ros.files.disk import atomic_write

_LONGEST_LABEL = 32  # characters; more may leave a panel no room
_NOT_IN_XML = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def save_figure(path: Path, figure: Figure) -> None:
    """Write a `figure` to `path` atomically, in the format that the suffix names."""
    _keep_names_plain(figure)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)


def svg_of(figure: Figure) -> bytes:
    """A `figure` as SVG, the same each time. A browser sets its text, so any script is shown."""
    _keep_names_plain(figure)
    out = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "capture_ros"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(out, format="svg", dpi=110, metadata=_NO_METADATA)
    return out.getvalue()


def shortened(name: str) -> str:
    """A `name` that fits a label. A longer one loses its middle."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


def _keep_names_plain(figure: Figure) -> None:
    """Labels hold users' names, which may be long, and in which `$` begins no formula."""
    labels = [text for legend in figure.findobj(Legend) for text in legend.get_texts()]
    labels += [axis.label for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)]
    for label in labels:
        label.set_text(shortened(label.get_text()))
    for text in figure.findobj(Text):
        text.set(text=_NOT_IN_XML.sub(" ", text.get_text()), parse_math=False)
