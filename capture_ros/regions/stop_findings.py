"""What a fit found of a base's stops, in the user's words."""

import numpy as np

from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.stopping import base, widths
from capture_ros.regions.stopping.calibration import ALPHA, StopCalibration
from capture_ros.regions.stopping.fitting import can_stop


def stop_findings(predictor: RegionPredictor) -> list[str]:
    """Lines that say how fast a shield would let the base of `predictor` go, and how it stops."""
    spec = predictor.system.spec
    stops = predictor.calibration.stops
    if stops is None:
        return ["The log has too little driving to calibrate a shield on."] * can_stop(spec)
    speed, thresholds, reason = stops.reach(ALPHA)
    if not speed:
        return [f"A shield would not let it move: {reason}."]
    distance, along, across = straight_stop(stops, spec.period, speed, thresholds[-1])
    dead_time = abs(stops.model[base.DEAD_TIME])  # which may be -0.0
    return [
        f"Calibrated stops for a shield, up to {speed:.2g} m/s at alpha = {ALPHA:g}",
        f"  from that speed it stops in {distance:.2f} ± {along:.2f} m, within {across:.2f} m "
        f"to a side; the dead time is {dead_time:.2f} s",
        *[f"  its speed is limited, as {reason}"] * bool(reason),
    ]


def straight_stop(
    stops: StopCalibration, period: float, speed: float, threshold: float
) -> tuple[float, float, float]:
    """The metres that a stop from a `speed` takes, and its tube's half-widths along and across.

    The `stops` are of a base with this `period`, and the tube is at this `threshold`.
    """
    times = period * np.arange(stops.steps[-1] + 1)
    paths = widths.straight_stops(
        widths.variants(stops.model), stops.steering, np.array([speed]), times
    )
    distance = speed * stops.model[base.DEAD_TIME] + paths[0, -1, base.X, 0]
    unit = widths.half_widths(stops.weights, widths.width_terms(paths))[-1, :, 0]
    along, across, _ = threshold * unit
    return distance, along, across
