"""Calibrations, their widening, and their running coverage."""

from array import array

import numpy as np
from std_msgs.msg import Header

from capture_ros import msg
from capture_ros.conformal import Monitor
from capture_ros.errors import InputError
from capture_ros.files.archive import digest
from capture_ros.nodes.convert.numbers import floats
from capture_ros.regions import RegionPredictor, System
from capture_ros.regions.storage import decode_regions, encode_regions


def calibration_message(header: Header, predictor: RegionPredictor) -> msg.Calibration:
    """The whole calibration of `predictor`, and a summary for people, under this `header`."""
    calibration = predictor.calibration
    fitted = encode_regions(predictor)
    return msg.Calibration(
        header=header,
        name=digest(fitted),
        alpha=float(calibration.alpha),
        steps=calibration.steps,
        kinds=list(predictor.system.space.kinds),
        counts=calibration.counts.ravel().tolist(),
        fitted=array("B", fitted),
    )


def calibrated(message: msg.Calibration, system: System) -> RegionPredictor:
    """The predictor in `message`. Raises InputError unless it was fitted for this `system`."""
    return decode_regions(bytes(message.fitted), system, "the calibration message")


def revised(calibration: str, revision: int) -> str:
    """The name of a `calibration` at a `revision` of its widening; its own name at 0."""
    return f"{calibration}+{revision}" if revision else calibration


def widened(message: msg.Widening, predictor: RegionPredictor) -> RegionPredictor:
    """`predictor` under the factors in `message`. Raises InputError if they do not suit it."""
    factors = np.array(message.factors)
    shape = (len(predictor.calibrations), *predictor.calibration.partition.roots.shape)
    if factors.size != np.prod(shape) or not (factors >= 1).all():
        raise InputError(f"factors must be {' x '.join(map(str, shape))} numbers of 1 or more")
    return predictor.widened(factors.reshape(shape))


def coverage_message(
    header: Header, calibration: str, monitor: Monitor, kinds: list[str]
) -> msg.Coverage:
    """What a `monitor` finds of the named `calibration`, for each of `kinds`, under a `header`."""
    tallies = monitor.coverage()[: len(kinds)]
    return msg.Coverage(
        header=header,
        calibration=calibration,
        alpha=float(monitor.alpha),
        standing=monitor.status.value,
        alarms=monitor.alarms,
        evidence=monitor.evidence,
        widening=float(monitor.factors.max()),
        kinds=kinds,
        counts=[one.count for one in tallies],
        coverage=floats([one.hits / (one.count or np.nan) for one in tallies]),
    )
