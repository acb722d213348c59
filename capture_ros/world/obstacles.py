"""Obstacles, as task files and requests give them."""

from typing import Annotated

from pydantic import Field, model_validator

from capture_ros.files.schema import Schema

Numbers = tuple[Annotated[float, Field(gt=-1e15, lt=1e15)], ...]
SHAPES = ("box", "sphere", "half_space")


class Obstacle(Schema):
    """One of three shapes, over the task's `position` names.

    A `box` is its lower corner and then its upper one; a `sphere` is its centre and radius; and a
    `half_space` is n and c, which fills all p with n · p ≥ c. Give exactly one, or pydantic raises
    a ValueError. `name` is what a verdict calls it.
    """

    name: str = Field(default="", max_length=200)
    box: Numbers = ()
    sphere: Numbers = ()
    half_space: Numbers = ()

    @model_validator(mode="after")
    def _is_solid(self) -> "Obstacle":
        if sum(bool(getattr(self, shape)) for shape in SHAPES) != 1:
            raise ValueError(f"give the numbers of exactly one of {', '.join(SHAPES)}")
        lower = self.box[: len(self.box) // 2]
        upper = self.box[len(self.box) // 2 :]
        if len(lower) != len(upper) or any(map(float.__gt__, lower, upper)):
            raise ValueError("box: give the lower corner, and then the upper one")
        if self.sphere and self.sphere[-1] < 0:
            raise ValueError("sphere: give the centre, and then a radius of 0 or more")
        if self.half_space and not any(self.half_space[:-1]):
            raise ValueError("half_space: give a normal that is not zero, and then an offset")
        return self

    @property
    def shape(self) -> str:
        """Which of `SHAPES` it is."""
        return "box" if self.box else "sphere" if self.sphere else "half_space"

    @property
    def values(self) -> tuple[float, ...]:
        """Its `box`, `sphere` or `half_space`, whichever was given."""
        return self.box or self.sphere or self.half_space

    @property
    def dimensions(self) -> int:
        """How many position names it is for."""
        return len(self.box) // 2 or len(self.values) - 1
