"""Saving what `--plot` draws."""

from pathlib import Path

from matplotlib.figure import Figure

from capture_ros.files.disk import atomic_write


def save_figure(path: Path, figure: Figure) -> None:
    """Write a `figure` to `path` atomically, in the format that the suffix names."""
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
