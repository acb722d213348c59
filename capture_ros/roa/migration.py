"""Verifiers of format version 1, which keep only where their calibration runs began and ended."""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.verifier import Verifier
from capture_ros.trajectories.replay import differs
from capture_ros.trajectories.storage import is_replayed


def from_version_1(verifier: Verifier, path: object) -> tuple[Verifier, bool]:
    """Refuse it if its runs now have other outcomes. Also, whether it must be calibrated again.

    Its certificate knew nothing of noise, and starts that had failed may have left it with no Succ.
    """
    black_box, calibration_set, flow = (
        verifier.black_box,
        verifier.calibration_set,
        verifier.model.estimator.flow,
    )

    def outcomes(paths: list[Array]) -> Array:
        return black_box.labels(np.array([path[-1] for path in black_box.until_failure(paths)]))

    def differ() -> bool:
        # Outcomes change first near the boundary, so every other replay is from there.
        nearest = np.argsort(
            np.abs(flow.encoder(flow.manifold.features(calibration_set.starts))[:, -1])
        )
        mixed = np.column_stack([nearest, np.arange(len(nearest))]).ravel()
        rows = np.array([*dict.fromkeys(mixed)])
        stored = black_box.labels(calibration_set.ends[rows])
        return differs(
            black_box,
            calibration_set.starts[rows],
            stored,
            outcomes,
            lambda one, other: one != other,
        )

    is_logged = len(verifier.model.starts.anchors) or not len(calibration_set.starts)
    replayed = is_replayed(black_box, path, None if is_logged else differ)
    is_stale = black_box.spec.noise_levels.any() or np.isinf(verifier.certificate.least_confidence)
    return replace(verifier, replayed=replayed), bool(is_stale)
