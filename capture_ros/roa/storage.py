"""The fitted file of a verifier."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import another_task, read_fitted, require_shapes
from capture_ros.roa.certificate import Certificate, Guarantee
from capture_ros.roa.estimator import Estimator
from capture_ros.roa.flow import Flow, VectorField
from capture_ros.roa.lookahead import Lookahead
from capture_ros.roa.manifold import Manifold
from capture_ros.roa.migration import replay_version_1
from capture_ros.roa.model import RoaModel
from capture_ros.roa.rule import DecisionRule
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.roa.verifier import CalibrationSet, Verifier
from capture_ros.trajectories import storage
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.network import Network
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

_WARMING = 8  # queries at a load, which are enough to load the threaded kernels too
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
        "certificate": verifier.certificate._asdict(),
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
    if ahead := estimator.lookahead:
        parts["lookahead"] = {**ahead.network.arrays(), "scale": ahead.scale, "noise": ahead.noise}
    storage.save(Path(path), FORMAT, verifier.black_box, header, parts)


def load_verifier(path: Path | str, black_box: BlackBox) -> Verifier:
    """Read the fitted file at `path`, if it was fitted for `black_box`. A few rollouts tell.

    If the task's success criterion or noise is new, the verifier is calibrated for that.

    Raises:
        InputError: The file is missing or damaged, or is for another task, controller or failure
            criterion.
    """
    return decode_verifier(read_fitted(Path(path)), black_box, path)


def decode_verifier(data: bytes, black_box: BlackBox, path: object) -> Verifier:
    """As `load_verifier` for `black_box`, from a file's `data`. It raises errors naming `path`."""
    spec = black_box.spec
    size = len(spec.state)
    with storage.opened(data, FORMAT, black_box, path) as (header, parts):
        rule = DecisionRule(*(header["rule"][key] for key in ("centre", "width", "doubt")))
        starts = StartSet.read(spec, parts["starts"])
        calibration_set = CalibrationSet(**parts["trials"])
        require_shapes(parts["trials"], starts=(None, size), ends=calibration_set.starts.shape)
        verifier = Verifier(
            black_box,
            RoaModel(_read_estimator(parts, black_box), rule, starts),
            calibration_set,
            Guarantee(**header["guarantee"]),
            Certificate(**header["certificate"]),
            Replays.read(parts.get("replays"), size),
        )
        verdicts = _criteria_verdicts(verifier)
        if not np.array_equal(verdicts["failed"], parts["verdicts"]["failed"]):
            raise another_task(path, "failure criterion")
        if header["version"] == 1:
            replayed = replay_version_1(verifier, path)
            # Its certificate knew nothing of noise, and failed starts may have left it no Succ.
            is_stale = spec.noise_levels.any() or np.isinf(verifier.certificate.least_confidence)
        else:
            replayed = storage.replay(black_box, path, verifier.replays)
            is_stale = header["noise"] != spec.noise_levels.tolist()
        new_success = not np.array_equal(verdicts["outcomes"], parts["verdicts"]["outcomes"])
        if new_success or is_stale:
            verifier = verifier.recalibrated(new_success)
            _logger.info("%s: calibrated again for this task. %s", path, verifier.summary())
        verifier.query([starts.centre] * _WARMING)
    return replace(verifier, replayed=replayed)


def _criteria_verdicts(verifier: Verifier) -> dict[str, Array]:
    """What the criteria make of the stored states, by which a change in them is seen."""
    black_box = verifier.black_box
    _, calibration_ends, passed = verifier.calibration_set
    ends = np.concatenate([verifier.model.estimator.terminal_states.states, calibration_ends])
    states = np.concatenate([ends, passed])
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
