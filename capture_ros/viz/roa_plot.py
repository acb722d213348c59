"""The picture of a slice through a region of attraction."""

import textwrap
from pathlib import Path

from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from capture_ros.roa import Label, Verifier
from capture_ros.roa.slices import COLOURS, take_slice
from capture_ros.viz.figures import save_figure


def plot_slice(path: Path, verifier: Verifier, axes: str = "", at: str = "") -> None:
    """The certified labels across two `axes`, with the other states held `at` given values."""
    plane = take_slice(verifier, axes, at, 100)
    figure = Figure(figsize=(7, 6), layout="constrained")
    panel = figure.subplots()
    panel.pcolormesh(
        *plane.edges, plane.labels, cmap=ListedColormap(COLOURS), vmin=0, vmax=2, rasterized=True
    )
    held = ", ".join(f"{name} = {value:g}" for name, value in plane.held.items())
    panel.set(xlabel=plane.names[0], ylabel=plane.names[1])
    panel.set_title(textwrap.fill(f"Certified labels{' at ' * bool(held)}{held}", 85), fontsize=10)
    keys = [
        Patch(color=COLOURS[label], label=f"{name}: {(plane.labels == label).mean():.1%}")
        for label, name in zip(Label, ("Succ", "Fail", "Uncertain"), strict=True)
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    save_figure(path, figure)
