"""Progress bars, on stderr."""

from collections.abc import Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def tracked(items: Iterable[_Item], label: str, total: int | None = None) -> Iterable[_Item]:
    """Yield the `items` under a progress bar with this `label`.

    `total` is their number, for items that have no `len`. Off a terminal, the bar is printed once
    at the end, and not at all if the loop is cut short.
    """
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False, transient=True) as bar:
        yield from bar.track(items, total, description=label)
        bar.live.transient = False
