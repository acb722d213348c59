"""The fitted file of a verifier."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import another_task, read_fitted, require_shapes
from capture_ros.roa.calibration_set import CalibrationSet
from capture_ros.roa.certificate import Certificate, Evidence, Guarantee
from capture_ros.roa.estimator import Estimator
from capture_ros.roa.flow import Flow, VectorField
from capture_ros.roa.lookahead import Lookahead
from capture_ros.roa.manifold import Manifold
from capture_ros.roa.migration import certificate_of_succ_alone, replay_version_1
from capture_ros.roa.model import RoaModel
from capture_ros.roa.rule import DecisionRule
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.roa.verifier import Verifier
from capture_ros.trajectories import storage
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.constants import Cells
from capture_ros.trajectories.network import Network
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

_WARMING = 8  # queries at a load, which are enough to load the threaded kernels too
_TIMED_ROLLOUTS = 8
_RECALIBRATION_SECONDS = 60
FORMAT = "capture_ros/roa", 2
_logger = logging.getLogger(__name__)


def save_verifier(path: Path | str, verifier: Verifier) -> None:
    """Write a `verifier` to the fitted file at `path`, atomically.

    Raises:
        InputError: The file cannot be written.
    """
    rule = verifier.model.rule
    estimator = verifier.model.estimator
    flow = estimator.flow
    header = {
        "rule": {"centre": rule.centre, "width": rule.width, "doubt": rule.min_logit},
        "guarantee": verifier.guarantee.model_dump(),
        "certificates": verifier.certificates,
        **verifier.cells.header(),
        "noise": verifier.black_box.spec.noise_levels.tolist(),
    }
    parts = {
        "manifold": {"centre": flow.manifold.centre, "scale": flow.manifold.scale},
        "encoder": flow.encoder.arrays(),
        "field": flow.field._asdict(),
        "flow": {"noise": flow.noise},
        "endings": vars(estimator.terminal_states),
        "starts": verifier.model.starts.arrays(),
        "trials": verifier.calibration_set._asdict(),
        "verdicts": _criteria_verdicts(verifier),
        "replays": verifier.replays._asdict(),
    }
    if verifier.chosen:
        parts["chosen"] = verifier.chosen._asdict()
    if ahead := estimator.lookahead:
        parts["lookahead"] = {**ahead.network.arrays(), "scale": ahead.scale, "noise": ahead.noise}
    storage.save(Path(path), FORMAT, verifier.black_box, header, parts)


def load_verifier(path: Path | str, black_box: BlackBox) -> Verifier:
    """Read the fitted file at `path`, if it was fitted for `black_box`. A few rollouts tell.

    If the task's success criterion or noise is new, the verifier is calibrated for that, which may
    take up to a minute of rollouts.

    Raises:
        InputError: The file is missing or damaged, or is for another task, controller, range of
            constants or failure criterion.
    """
    return decode_verifier(read_fitted(Path(path)), black_box, path)


def decode_verifier(data: bytes, black_box: BlackBox, path: object) -> Verifier:
    """As `load_verifier` for `black_box`, from a file's `data`. It raises errors naming `path`."""
    spec = black_box.spec
    size = len(black_box.extended.spec.state)
    with storage.opened(data, FORMAT, black_box, path) as (header, parts):
        rule = DecisionRule(*(header["rule"][key] for key in ("centre", "width", "doubt")))
        starts = StartSet.read(spec, parts["starts"])
        cells = Cells.read(spec.constants, header)
        verifier = Verifier(
            black_box,
            RoaModel(_read_estimator(parts, black_box.extended), rule, starts),
            cells,
            _read_runs(parts["trials"], size),
            _read_runs(parts["chosen"], size) if "chosen" in parts else None,
            Guarantee(**header["guarantee"]),
            _read_certificates(header, len(cells)),
            Replays.read(parts.get("replays"), size),
        )
        verdicts = _criteria_verdicts(verifier)
        if not np.array_equal(verdicts["failed"], parts["verdicts"]["failed"]):
            raise another_task(path, "failure criterion")
        if header["version"] == 1:
            replayed = replay_version_1(verifier, path)
            # Its certificate knew nothing of noise, and failed starts may have left it no Succ.
            is_stale = spec.noise_levels.any() or np.isinf(verifier.certificate.succ.level)
        else:
            replayed = storage.replay(black_box, path, verifier.replays)
            is_stale = header["noise"] != spec.noise_levels.tolist()
        new_success = not np.array_equal(verdicts["outcomes"], parts["verdicts"]["outcomes"])
        if new_success or is_stale:
            with storage.printing_to_stderr():
                rollouts = _affordable(verifier) if verifier.chosen and replayed else 0
                verifier = verifier.recalibrated(new_success, rollouts)
            _logger.info("%s: calibrated again for this task. %s", path, verifier.summary())
        verifier.query([starts.centre] * _WARMING)
    return replace(verifier, replayed=replayed)


def _read_runs(arrays: Mapping[str, Array], size: int) -> CalibrationSet:
    require_shapes(arrays, starts=(None, size), ends=arrays["starts"].shape)
    return CalibrationSet(**arrays)


def _read_certificates(header: Mapping[str, Any], cells: int) -> tuple[Certificate, ...]:
    if "certificate" in header:
        return (certificate_of_succ_alone(header["certificate"]),)
    if len(header["certificates"]) != cells:
        raise ValueError("its certificates do not agree with the rest")
    return tuple(
        Certificate(threshold, count, Evidence(*succ), fail and Evidence(*fail))
        for threshold, count, succ, fail in header["certificates"]
    )


def _affordable(verifier: Verifier) -> int:
    """How many rollouts a load may run, by the time that a few take."""
    began = time.perf_counter()
    paths = verifier.black_box.extended.rollout(verifier.replays.starts[:_TIMED_ROLLOUTS])
    return int(len(paths) * _RECALIBRATION_SECONDS / (time.perf_counter() - began))


def _criteria_verdicts(verifier: Verifier) -> dict[str, Array]:
    """What the criteria make of the stored states, by which a change in them is seen."""
    black_box = verifier.black_box.extended
    sets = [*filter(None, (verifier.calibration_set, verifier.chosen))]
    terminal_states = verifier.model.estimator.terminal_states.states
    ends = np.concatenate([terminal_states, *(runs.ends for runs in sets)])
    states = np.concatenate([ends, *(runs.passed for runs in sets)])
    return {"failed": black_box.has_failed(states), "outcomes": black_box.labels(ends)}


def _read_estimator(parts: storage.Parts, black_box: BlackBox) -> Estimator:
    """Every shape is checked, as the kernels do not check their indices."""
    size = len(black_box.spec.state)
    require_shapes(parts["manifold"], centre=(size,), scale=(size,))
    manifold = Manifold(black_box.spec, **parts["manifold"])
    features = manifold.feature_count
    tangents = manifold.tangent_count

    field = VectorField(**parts["field"])
    width = len(field.first)
    require_shapes(
        parts["field"],
        np.float32,
        first=(width, features),
        times=(None, width),
        second=(width, width),
        last=(tangents, width),
        offset=(tangents,),
    )
    require_shapes(parts["flow"], np.float32, noise=(size, None))
    encoder = Network.read(parts["encoder"], features, 2 * width + 1)
    flow = Flow(manifold, encoder, field, parts["flow"]["noise"])

    terminal_states = TerminalStates(**parts["endings"])
    count = len(terminal_states.states)
    require_shapes(parts["endings"], np.float32, features=(features, count), reach=(count,))

    lookahead = None
    if arrays := parts.get("lookahead"):
        require_shapes(arrays, np.float32, scale=(tangents,), noise=(None, tangents, None))
        network = Network.read(arrays, features, 2 * tangents)
        lookahead = Lookahead(network, arrays["scale"], arrays["noise"])
    return Estimator(black_box, flow, terminal_states, lookahead)
