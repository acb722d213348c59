"""What a fit found of a base's stops, in the user's words."""

import numpy as np

from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.stopping import base, widths
from capture_ros.regions.stopping.calibration import ALPHA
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
    times = spec.period * np.arange(stops.steps[-1] + 1)
    paths = widths.straight_stops(
        widths.variants(stops.model), stops.steering, np.array([speed]), times
    )
    dead_time = stops.model[base.DEAD_TIME]
    distance = speed * dead_time + paths[0, -1, base.X, 0]
    unit = widths.half_widths(stops.weights, widths.width_terms(paths))[-1, :, 0]
    along, across, _ = thresholds[-1] * unit
    return [
        f"Calibrated stops for a shield, up to {speed:.2g} m/s at alpha = {ALPHA:g}",
        f"  from that speed it stops in {distance:.2f} ± {along:.2f} m, within {across:.2f} m "
        f"to a side; the dead time is {dead_time:.2f} s",
        *[f"  its speed is limited, as {reason}"] * bool(reason),
    ]
