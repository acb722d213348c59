"""Older verifiers, which certify no Fail label, and may keep only the ends of their runs."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.certificate import Certificate, Evidence
from capture_ros.roa.verifier import Verifier
from capture_ros.trajectories.replay import differs
from capture_ros.trajectories.storage import check_controller


def certificate_of_succ_alone(stored: Mapping[str, Any]) -> Certificate:
    """From the `stored` certificate of a file that gives every Fail label."""
    succ = Evidence(stored["least_confidence"], stored["succ"], stored["wrong"])
    return Certificate(stored["threshold"], stored["count"], succ, None)


def replay_version_1(verifier: Verifier, path: object) -> bool:
    """Run the calibration starts of a `verifier` again. False if they could not be run.

    Raises:
        InputError: The runs now have other outcomes. The message names the file at `path`.
    """
    is_logged = len(verifier.model.starts.anchors) or not len(verifier.calibration_set.starts)
    differ = None if is_logged else partial(_outcomes_differ, verifier)
    return check_controller(verifier.black_box, path, differ)


def _outcomes_differ(verifier: Verifier) -> bool:
    black_box = verifier.black_box
    flow = verifier.model.estimator.flow
    starts, ends, _ = verifier.calibration_set

    def outcomes(paths: list[Array]) -> Array:
        return black_box.labels(np.array([path[-1] for path in black_box.until_failure(paths)]))

    # Outcomes change first near the boundary, so every other replay is from there.
    logits = flow.encoder(flow.manifold.features(starts))[:, -1]
    interleaved = np.column_stack([np.abs(logits).argsort(), range(len(starts))]).ravel()
    rows = [*dict.fromkeys(interleaved)]
    return differs(black_box, starts[rows], black_box.labels(ends[rows]), outcomes, np.not_equal)
