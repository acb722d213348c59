"""Progress bars, on stderr."""

from collections.abc import Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def tracked(items: Iterable[_Item], label: str, total: int | None = None) -> Iterable[_Item]:
    """The items, under a bar. Off a terminal it shows at the end, unless they were cut short."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False, transient=True) as bar:
        yield from bar.track(items, total, description=label)
        bar.live.transient = False
