"""Warnings about where a calibration has too little data, and how much more it needs."""

import math

from capture_ros.conformal import scores_needed
from capture_ros.regions.predictor import RegionPredictor

_MARGIN_OF_ERROR = 0.02  # of the coverage, at 95% confidence, that counts as enough data


def advice(predictor: RegionPredictor) -> list[str]:
    """A sentence for each kind of stratum in which `predictor` has too few calibration steps."""
    alpha = predictor.calibration.alpha
    minimum = scores_needed(alpha)
    enough = max(minimum, math.ceil(1.96**2 * alpha * (1 - alpha) / _MARGIN_OF_ERROR**2))
    counts = predictor.calibration.counts.min(axis=0).tolist()
    lines = []
    for name, count in zip(predictor.system.space.kinds, counts, strict=True):
        if not count:
            lines.append(f"'{name}' never occurs, so is unbounded; log {2 * enough:,} steps there.")
        elif count < enough:
            effect = f"is unbounded, as it needs {minimum}" if count < minimum else "is thin"
            lines.append(
                f"'{name}' has {count:,} calibration steps, and {effect}; "
                f"a log {math.ceil(10 * enough / count) / 10:g} times "
                f"as long would bring its coverage within {100 * _MARGIN_OF_ERROR:g} points."
            )
    return lines
