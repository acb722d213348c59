"""Saying in words where a calibration's data is thin, and how much more it needs."""

import math

from capture_ros.conformal import scores_needed
from capture_ros.regions.predictor import RegionPredictor

_POINTS = 0.02  # the sampling error of coverage, at 95%, that counts as enough data


def advice(predictor: RegionPredictor) -> list[str]:
    """A sentence for each kind of stratum that is short of calibration steps."""
    calibration, lines = predictor.calibration, []
    alpha, least = calibration.alpha, scores_needed(calibration.alpha)
    enough = max(least, math.ceil(1.96**2 * alpha * (1 - alpha) / _POINTS**2))
    counts = calibration.counts.min(axis=0).tolist()
    for name, count in zip(predictor.system.space.kinds, counts, strict=True):
        if not count:
            lines.append(f"'{name}' never occurs, so is unbounded; log {2 * enough:,} steps there.")
        elif count < enough:
            state = f"is unbounded, as it needs {least}" if count < least else "is thin"
            lines.append(
                f"'{name}' has {count:,} calibration steps, and {state}; "
                f"a log {math.ceil(10 * enough / count) / 10:g} times "
                f"as long would bring its coverage within {100 * _POINTS:g} points."
            )
    return lines
