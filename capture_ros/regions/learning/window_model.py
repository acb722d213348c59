"""The learned model that is trained on whole windows: a motion, its correction and its spread."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.files.archive import require_shapes
from capture_ros.regions.learning.correction import step_features, with_products
from capture_ros.regions.learning.dynamics import Dynamics, Motion, product_pairs
from capture_ros.regions.learning.encoding import Encoded, Units, encode
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.learning.spread import Spread, cloud_of, spread_features
from capture_ros.regions.model import Inputs
from capture_ros.regions.noise import noise_pattern

MAX_HISTORY = 50


@dataclass(frozen=True, eq=False)
class MeanModel:
    """The recurrent model of a `layout`, with its `units`, its `history` and its `dynamics`."""

    layout: Layout
    units: Units
    history: int
    dynamics: Dynamics

    def motion(self, inputs: Inputs) -> tuple[Encoded, Motion]:
        """`inputs`, which are in the robot's frame, as they are encoded; and their motion."""
        encoded = encode(self.layout, self.units, inputs, self.history)
        steps = len(inputs.actions)
        return encoded, Motion(self.layout, self.dynamics, self.units.rate_unit, encoded, steps)

    def predict(self, inputs: Inputs) -> tuple[Array, Array, Encoded, Motion]:
        """The changes (T, d, n) from `inputs`, the steps' features (T, F, n), and `motion`'s pair.

        The changes are since the start, and in the layout's order.
        """
        layout = self.layout
        encoded, motion = self.motion(inputs)
        direct = layout.direct
        values = motion.latents[1:, : len(direct)] * self.units.state_unit[direct, None]
        values += self.units.state_offset[direct, None] - inputs.starts[direct]
        features = step_features(layout, encoded, motion, self.units.rate_unit)
        return np.concatenate([motion.travel, values], axis=1), features, encoded, motion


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

    def particles(self, inputs: Inputs, count: int) -> Array:
        """So many particles (T, d, `count`, n) from `inputs`. Equal inputs give equal ones."""
        layout = self.mean.layout
        changes, features, encoded, motion = self.mean.predict(inputs)
        known = min(len(changes), len(self.correction))
        cloud = cloud_of(self.spread, spread_features(layout, motion, features)[:known])
        spread = np.exp(cloud.log_spread) * self.usual_error[:known, :, None]
        shift = self.correction[:known] @ with_products(layout, encoded, features[:known])
        draws = _draws(len(layout.order), count)
        offsets = draws[..., None] * spread[:, :, None]
        if layout.is_planar:
            offsets[:, 1] += draws[0, :, None] * (cloud.shear * spread[:, 1])[:, None]
        offsets += (shift + cloud.shift * spread)[:, :, None]
        centres = changes + inputs.starts[layout.order]
        particles = np.empty((len(changes), *offsets.shape[1:]))
        particles[:known, layout.order] = centres[:known, :, None] + offsets
        particles[known:, layout.order] = centres[known:, :, None] + offsets[-1]
        angles = layout.is_angle
        particles[:, angles] = wrap(particles[:, angles], np.array(True))
        return particles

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
        context = 1 + len(layout.context) + int(layout.is_angle[layout.context].sum())
        base = controls + context + latents
        features = base + len(product_pairs(layout, controls, context)) + len(dynamics.hidden)
        require_shapes(arrays, state_offset=(size,), state_unit=(size,))
        require_shapes(arrays, action_offset=(controls,), action_unit=(controls,))
        require_shapes(arrays, rate_unit=(len(layout.integrated),))
        require_shapes(
            arrays,
            np.float32,
            initial=(latents, None),
            dead_time=(controls,),
            log_saturation=(controls,),
            hidden=(None, base),
            targets=(latents, features),
            logit_response=(latents,),
            log_rate_limit=(latents,),
            correction=(None, size, None),
            usual_error=(len(arrays["correction"]), size),
            log_cap=(size,),
            last_layer=(2 * size + 1, None),
        )
        if not (0 <= history <= MAX_HISTORY and (dynamics.dead_time >= 0).all()):
            raise ValueError("its learned model's history is out of range")
        mean = MeanModel(layout, units, history, dynamics)
        return cls(mean, arrays["correction"], arrays["usual_error"], Spread(*spread))


@lru_cache
def _draws(size: int, count: int) -> Array:
    """Fixed stand-ins (`size`, `count`) for standard normal draws."""
    return noise_pattern(count, (size + 1) // 2).reshape(-1, count)[:size]
