"""The learned model that is trained on whole windows: a motion, its correction and its spread."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from capture_ros.arrays import Array, fits_single, single
from capture_ros.files.archive import require_shapes
from capture_ros.networks import with_bias
from capture_ros.regions.learning.describing import Rows, descriptions
from capture_ros.regions.learning.dynamics import Dynamics, Motion, product_pairs, wire
from capture_ros.regions.learning.encoding import Encoded, Units, encode
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.learning.spread import Spread
from capture_ros.regions.learning.stepping import Wiring
from capture_ros.regions.learning.window_rollout import Shaping, Windows, roll_windows
from capture_ros.regions.model import Inputs, Rolled
from capture_ros.regions.noise import noise_pattern

MAX_HISTORY = 50


@dataclass(frozen=True, eq=False)
class MeanModel:
    """The recurrent model of a `layout`, with its `units`, its `history` and its `dynamics`."""

    layout: Layout
    units: Units
    history: int
    dynamics: Dynamics

    @cached_property
    def wiring(self) -> Wiring:
        """Its parameters, for the kernels."""
        return wire(self.layout, self.dynamics, self.units.rate_unit)

    @cached_property
    def rows(self) -> Rows:
        """Where things stand in its descriptions of a step."""
        return Rows(self.layout, len(self.units.action_unit), self.history)

    def motion(self, inputs: Inputs) -> tuple[Encoded, Motion]:
        """`inputs`, which are in the robot's frame, as they are encoded; and their motion."""
        encoded = encode(self.layout, self.units, inputs, self.history)
        steps = len(inputs.actions)
        return encoded, Motion(self.layout, self.dynamics, self.units.rate_unit, encoded, steps)

    def predict(self, inputs: Inputs) -> tuple[Array, Array]:
        """The changes (T, d, n) from `inputs`, and each step's description without its products.

        The changes are since the start, and in the layout's order.
        """
        (summary, _, actions, age), motion = self.motion(inputs)
        direct = self.layout.direct
        values = motion.latents[:, : len(direct)] * self.units.state_unit[direct, None]
        values += self.units.state_offset[direct, None] - inputs.starts[direct]
        rows = self.rows.effort + self.rows.features
        described = descriptions(self.wiring, summary, actions, age, len(values), rows)
        return np.concatenate([motion.travel, values], axis=1), described


@dataclass(frozen=True, eq=False)
class WindowModel:
    """Particles for d states. Steps past the last of its H keep that one's correction and spread.

    Attributes:
        mean: The recurrent model.
        correction: (H, d, F). Each step's regression, on its features and their products.
        usual_error: (H, d). The unit of the spread.
        spread: The network of the spread.
    """

    mean: MeanModel
    correction: Array
    usual_error: Array
    spread: Spread

    def roll(self, inputs: Inputs, count: int, keep: bool, sides: Array) -> Rolled:
        """The mean of `count` particles from `inputs`; and those too, if it is to `keep` them.

        `sides` (3, d) are as in `Windows`, but in the task's order. They are ignored if a start is
        too large for single precision; the result is then in double.
        """
        mean = self.mean
        starts = np.ascontiguousarray(inputs.starts, np.float64)
        summary, _, actions, age = encode(mean.layout, mean.units, inputs, mean.history)
        is_near = fits_single(starts)
        base = None if is_near else starts * ~mean.layout.is_angle[:, None]
        windows = Windows(
            summary, actions, age, starts, _draws(len(starts), count), sides, mean.history
        )
        path, particles = roll_windows(mean.wiring, self._shaping, windows, is_near, keep)
        if base is not None:
            path = path + base
            particles = particles + base[:, None]
        return Rolled(path, particles if keep else None)

    @cached_property
    def _shaping(self) -> Shaping:
        layout = self.mean.layout
        units = self.mean.units
        rows = self.mean.rows
        spread = self.spread
        steady = np.flatnonzero(rows.is_steady)
        moving = np.flatnonzero(~rows.is_steady)
        inputs = np.concatenate([steady, moving])
        offsets, deviations = spread.feature_scaling
        scaling = np.vstack([spread.feature_range, offsets, 1 / deviations])
        return Shaping(
            correction=with_bias(self.correction),
            factors=rows.factors,
            usual_error=single(self.usual_error),
            inputs=rows.of_spread[inputs],
            scaling=single(scaling[:, inputs]),
            steady_layer=single(spread.first_layer[:, [*steady, -1]]),
            moving_layer=single(spread.first_layer[:, moving]),
            second_layer=single(spread.second_layer),
            last_layer=single(spread.last_layer),
            log_cap=single(spread.log_cap),
            places=np.array([layout.order, layout.is_angle[layout.order]]),
            units=np.array([units.state_offset[layout.order], units.state_unit[layout.order]]),
        )

    def arrays(self) -> dict[str, Array]:
        """All of it, for `from_arrays`."""
        return {
            "history": np.array(self.mean.history),
            "correction": self.correction,
            "usual_error": self.usual_error,
            **self.mean.units._asdict(),
            **self.mean.dynamics._asdict(),
            **self.spread._asdict(),
        }

    @classmethod
    def from_arrays(
        cls, layout: Layout, controls: int, arrays: Mapping[str, Array]
    ) -> "WindowModel":
        """The model of this `layout` and so many `controls`, from what `arrays` gave.

        Raises:
            ValueError: A shape is wrong, or a value is out of range. The kernel does not check.
        """
        units, dynamics, spread = (
            part(*(arrays[name] for name in part._fields)) for part in (Units, Dynamics, Spread)
        )
        assert isinstance(units, Units) and isinstance(dynamics, Dynamics)
        history = int(arrays["history"])
        size = len(layout.order)
        latents = layout.latent_size
        if not 0 <= history <= MAX_HISTORY:
            raise ValueError("its learned model's history is out of range")
        context = layout.context_size
        rows = Rows(layout, controls, history)
        inputs = len(rows.of_spread)
        width = len(arrays["first_layer"])
        base = controls + context + latents
        features = base + len(product_pairs(layout, controls, context)) + len(dynamics.hidden)
        require_shapes(arrays, state_offset=(size,), state_unit=(size,))
        require_shapes(arrays, action_offset=(controls,), action_unit=(controls,))
        require_shapes(arrays, rate_unit=(len(layout.integrated),))
        require_shapes(
            arrays,
            np.float32,
            initial=(latents, rows.summary),
            dead_time=(controls,),
            log_saturation=(controls,),
            hidden=(None, base),
            targets=(latents, features),
            logit_response=(latents,),
            log_rate_limit=(latents,),
            stretch=(2,),
            correction=(None, size, rows.design),
            usual_error=(len(arrays["correction"]), size),
            log_cap=(size,),
            feature_range=(2, inputs),
            feature_scaling=(2, inputs),
            first_layer=(width, inputs + 1),
            second_layer=(width, width + 1),
            last_layer=(2 * size + 1, width + 1),
        )
        if not (len(arrays["correction"]) and (dynamics.dead_time >= 0).all()):
            raise ValueError("its learned model has no steps, or a negative dead time")
        mean = MeanModel(layout, units, history, dynamics)
        return cls(mean, arrays["correction"], arrays["usual_error"], Spread(*spread))


@lru_cache
def _draws(size: int, count: int) -> Array:
    """Fixed stand-ins (`size`, `count`) for standard normal draws."""
    return noise_pattern(count, (size + 1) // 2).reshape(-1, count)[:size].copy()
