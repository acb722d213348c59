"""Bands, and the verifier's labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from std_msgs.msg import Header

from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.bands import Band, BandPredictor
from capture_ros.nodes.convert.numbers import floats
from capture_ros.roa import Answer


def band_message(
    header: Header, band: Band, predictor: BandPredictor, calibration: str
) -> msg.IntervalBand:
    """A `band` of `predictor` with its control points, under a `header` and `calibration` name."""
    points = predictor.control_points(band)
    return msg.IntervalBand(
        header=header,
        calibration=calibration,
        alpha=float(predictor.alpha),
        names=list(predictor.black_box.spec.state),
        **{name: floats(values) for name, values in band._asdict().items()},
        knots=floats(points.knots),
        control_times=floats(points.times),
        control_lower=floats(points.lower),
        control_upper=floats(points.upper),
        spline_residual=floats(points.residual),
    )


def band(message: msg.IntervalBand) -> Band:
    """The band in a `message`, in the frame of its header."""
    parts = (
        np.reshape(getattr(message, name), (-1, len(message.names))) for name in Band._fields[1:]
    )
    return Band(np.array(message.times), *parts)


def label_message(header: Header, state: Array, answer: Answer, calibration: str) -> msg.RoaLabel:
    """The verifier's `answer` for one `state` (d,), under a `header` and `calibration` name."""
    fields = {name: column.item() for name, column in answer.columns().items()}
    return msg.RoaLabel(header=header, calibration=calibration, state=floats(state), **fields)


def fill_answer(reply: Any, parts: Sequence[Answer]) -> None:
    """Put the verifier's answers in `parts`, end to end, into a service's `reply`."""
    answer = Answer(*map(np.concatenate, zip(*parts, strict=True)))
    for name, column in answer.columns().items():
        if name.startswith("p_"):
            setattr(reply, name, floats(column))
        else:
            setattr(reply, f"{name}s", column.tolist())
