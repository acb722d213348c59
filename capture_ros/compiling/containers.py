"""Changing a list, an array or a dict in place, when only some of the lanes do so."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from capture_ros.compiling.library import vector_in
from capture_ros.compiling.paths import MUTABLE, Guard, chosen, mask_of
from capture_ros.compiling.vectors import is_number, where


class _Origin(NamedTuple):
    container: Any  # kept, so that its id is not used again
    guard: Guard
    loop: object


def _owner(container: Any) -> Any:
    """The array that holds a view's numbers."""
    base = getattr(container, "base", None)
    return container if base is None else base


class Containers:
    """Those that one step has made, which are all that it may change."""

    def __init__(self) -> None:
        self._loop: object = None
        self._origins: dict[int, _Origin] = {}
        self._copies: list[tuple[Any, ...]] = []

    @contextmanager
    def in_loop(self) -> Iterator[None]:
        """Within a loop that repeats in machine code, only what that loop makes may change."""
        outer, self._loop = self._loop, object()
        yield
        self._loop = outer

    def add(self, value: Any, guard: Guard) -> None:
        """Note a `value` that the lanes in `guard` have made, if it is a container."""
        if isinstance(value, MUTABLE):
            owner = _owner(value)
            self._origins.setdefault(id(owner), _Origin(owner, guard, self._loop))

    def add_copy(self, copy: Any, *sides: Any) -> None:
        """Note a `copy` that stands for one of its `sides` in each lane."""
        self.add(copy, ())
        self._copies.append((copy, *sides))

    def lanes_changing(self, container: Any, guard: Guard, variables: Iterable[Any]) -> Any:
        """The mask of the lanes in `guard`; or True, if no other lane can see the `container`.

        Raises:
            TypeError: A change would be lost, or be missed by one of the `variables`.
        """
        owner = _owner(container)
        origin = self._origins.get(id(owner))
        if origin is None:
            raise TypeError("it changes what the step did not make; keep all memory in the state")
        if origin.loop is not self._loop:
            raise TypeError("a `while` loop that depends on the state may change only variables")
        twins = {id(one) for group in self._copies if id(owner) in map(id, group) for one in group}
        if (twins - {id(owner)}) & {*map(id, variables)}:
            raise TypeError("it changes what a branch chose between; change a copy of that")
        return origin.guard == guard or mask_of(guard)

    def assign(
        self, container: Any, index: Any, value: Any, guard: Guard, variables: Iterable[Any]
    ) -> None:
        """Set `container[index]` to `value` in the lanes of `guard`, which hold the `variables`."""
        mask = self.lanes_changing(container, guard, variables)
        picks = vector_in(index) if isinstance(index, np.ndarray) else None
        if picks is not None and picks.is_mask:  # as in a[a < 0] = 0
            if not (is_number(value) and np.shape(container) == index.shape):
                raise TypeError("where an array of comparisons is true, assign one number")
            value = np.frompyfunc(where, 3, 1)(index, value, container)
            index = ...
        if mask is not True:
            old = container[index]
            if isinstance(container, np.ndarray) and isinstance(old, np.ndarray):
                value = np.broadcast_to(np.asarray(value, object), old.shape)
            value = chosen(mask, value, old)
        container[index] = value
