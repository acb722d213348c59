"""The picture of a slice through a region of attraction."""

import textwrap
from pathlib import Path

from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from capture_ros.roa import Label, Verifier
from capture_ros.roa.slices import slice_states
from capture_ros.trajectories.constants import OUTSIDE
from capture_ros.viz.colours import LABEL_COLOURS
from capture_ros.viz.figures import save_figure

_CELLS = 100
_CELLS_WITH_CONSTANTS = 40  # as each is a query at several values


def plot_slice(path: Path, verifier: Verifier, axes: str = "", at: str = "") -> None:
    """Draw the labels of a `verifier` over a plane of states, into the file at `path`.

    `axes` and `at` choose the plane, as `slice_states` takes them.
    """
    save_figure(path, slice_figure(verifier, axes, at))


def slice_figure(verifier: Verifier, axes: str = "", at: str = "") -> Figure:
    """What `plot_slice` draws of a `verifier`, for these `axes` and `at`."""
    cells = _CELLS_WITH_CONSTANTS if verifier.cells.ranges else _CELLS
    names, edges, states, constants = slice_states(verifier, axes, at, cells)
    labels = verifier.query(states.reshape(cells**2, -1), constants).labels.reshape(cells, cells)
    corner = zip(verifier.black_box.spec.state, states[0, 0], strict=True)
    held = ", ".join(f"{name} = {value:g}" for name, value in corner if name not in names)
    gives_any_fail = verifier.certificate.fail is None and not verifier.claims[Label.FAIL].certified
    title = (
        "Certified Succ labels, and uncertified Fail labels"
        if gives_any_fail
        else "Certified labels"
    )
    if held:
        title += f" at {held}"
    title += _scope(verifier, constants)

    figure = Figure(figsize=(7, 6), layout="constrained")
    panel = figure.add_subplot(xlabel=names[0], ylabel=names[1])
    panel.pcolormesh(
        *edges, labels, cmap=ListedColormap(LABEL_COLOURS), vmin=0, vmax=2, rasterized=True
    )
    panel.set_title(textwrap.fill(title, 85), fontsize=10)
    keys = [
        Patch(color=LABEL_COLOURS[label], label=f"{name}: {(labels == label).mean():.1%}")
        for label, name in enumerate(("Succ", "Fail", "Uncertain"))
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure


def _scope(verifier: Verifier, constants: dict[str, float]) -> str:
    """For which values of its constants the labels of a `verifier` are certified, if it has any."""
    cell = verifier.cells.locate(constants, 1).item()
    if cell == OUTSIDE:
        return ", for a constant that is out of range"
    where = verifier.cells.describe(cell)
    own = [claim for claim in verifier.claims if claim.where == where] if where else []
    if any(claim.certified and claim.only_at_the_ends for claim in own):
        return f", for the ends of {where}"
    return f", for {where}" if where else ""
