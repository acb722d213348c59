"""Nav2's map files: a YAML file, and the image that it names."""

import io
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image
from pydantic import Field, field_validator, model_validator

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.disk import read_bytes
from capture_ros.files.schema import Finite, Name, Positive, Schema, validate
from capture_ros.files.yaml_file import read_yaml

UNKNOWN = -1
_MAX_MB = 200
_MAX_CELLS = 50_000_000


class Grid(NamedTuple):
    """What Nav2's map server would publish.

    Attributes:
        cells: (rows, columns) of 0 (free) to 100 (occupied), or UNKNOWN. Row 0 has the least y.
        resolution: A cell's side in metres.
        origin: The x, y and yaw of the outer corner of cell (0, 0).
    """

    cells: Array
    resolution: float
    origin: tuple[float, float, float]


class _MapFile(Schema):
    image: Name
    resolution: Positive
    origin: tuple[Finite, Finite, Finite]
    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @field_validator("mode", mode="before")
    @classmethod
    def _in_any_case(cls, mode: Any) -> str:
        return str(mode).strip().lower()

    @model_validator(mode="after")
    def _thresholds_are_ordered(self) -> "_MapFile":
        if self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh is over occupied_thresh; swap them")
        return self

    def occupancies(self) -> Array:
        """A cell's value for each of the 256 shades of grey."""
        shades = np.arange(256)
        if self.mode == "raw":
            return np.where(shades <= 100, shades, UNKNOWN)
        darkness = shades / 255 if self.negate else 1 - shades / 255
        free, occupied = self.free_thresh, self.occupied_thresh
        between = np.rint(np.interp(darkness, [free, occupied], [0, 100]))
        is_between = (free < darkness) & (darkness < occupied)
        return np.where(is_between & (self.mode == "trinary"), UNKNOWN, between)


def read_map(path: Path) -> Grid:
    """The map that the YAML file at `path` describes. As in Nav2, other keys are passed over.

    Raises:
        InputError: The file or its image is unreadable, or a key is missing or has a bad value.
    """
    if path.suffix.lower() in Image.registered_extensions():
        raise InputError(f"{path}: is an image; give the map's YAML file, which names it")
    keys = {str(key).strip().lower(): value for key, value in read_yaml(path).items()}
    spec = validate(_MapFile, {key: keys.get(key) for key in _MapFile.model_fields}, path)
    try:
        shades, is_opaque = _read_image(path.parent / Path(spec.image).expanduser())
    except InputError as error:
        raise error.within(f"{path}: image") from error
    cells = spec.occupancies().astype(np.int8)[shades]
    if spec.mode != "raw":
        cells[~is_opaque] = UNKNOWN
    return Grid(cells[::-1], spec.resolution, spec.origin)


def _read_image(path: Path) -> tuple[Array, Array]:
    """Each pixel's shade from 0 to 255, and whether it is opaque."""
    data = io.BytesIO(read_bytes(path, _MAX_MB))
    try:
        with Image.open(data) as image:
            if image.width * image.height > _MAX_CELLS:
                raise ValueError(f"it has over {_MAX_CELLS:,} pixels")
            if image.mode.startswith("I"):  # 16 bits, which Pillow would clip and not scale
                shades = np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8)
                return shades, np.ones(shades.shape, bool)
            pixels = np.asarray(image.convert("RGBA").convert("LA"))
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: is not an image; save it as PGM or PNG") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read ({error}); save it again") from error
    return pixels[..., 0], pixels[..., 1] == 255
