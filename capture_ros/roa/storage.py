"""The fitted file of a verifier."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import another_task, read_fitted, require_shapes
from capture_ros.roa.certificate import Certificate, Guarantee
from capture_ros.roa.estimator import Estimator
from capture_ros.roa.flow import Field, Flow
from capture_ros.roa.lookahead import Lookahead
from capture_ros.roa.manifold import Manifold
from capture_ros.roa.migration import from_version_1
from capture_ros.roa.model import RoaModel
from capture_ros.roa.rule import DecisionRule
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.roa.verifier import CalibrationSet, Verifier
from capture_ros.trajectories import storage
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.network import Network
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

FORMAT = "capture_ros/roa", 2
_logger = logging.getLogger(__name__)


def _verdicts(verifier: Verifier) -> dict[str, Array]:
    """What the criteria make of the stored states, by which a change in them is seen."""
    black_box, calibration_set = verifier.black_box, verifier.calibration_set
    ends = np.concatenate([verifier.model.estimator.terminal_states.states, calibration_set.ends])
    states = np.concatenate([ends, calibration_set.passed])
    return {"failed": black_box.has_failed(states), "outcomes": black_box.labels(ends)}


def save_verifier(path: Path | str, verifier: Verifier) -> None:
    """Write a fitted file atomically."""
    model, flow = verifier.model, verifier.model.estimator.flow
    header = {
        "rule": asdict(model.rule),
        "guarantee": verifier.guarantee.model_dump(),
        "certificate": verifier.certificate._asdict(),
        "noise": verifier.black_box.spec.noise_levels.tolist(),
    }
    parts = {
        "manifold": {"centre": flow.manifold.centre, "scale": flow.manifold.scale},
        "encoder": flow.encoder.arrays(),
        "field": flow.field._asdict(),
        "flow": {"noise": flow.noise},
        "endings": vars(model.estimator.terminal_states),
        "starts": model.starts.arrays(),
        "trials": verifier.calibration_set._asdict(),
        "verdicts": _verdicts(verifier),
        "replays": verifier.replays._asdict(),
    }
    if ahead := model.estimator.lookahead:
        parts["lookahead"] = {**ahead.network.arrays(), "scale": ahead.scale, "noise": ahead.noise}
    storage.save(Path(path), FORMAT, verifier.black_box, header, parts)


def _flow(parts: storage.Parts, black_box: BlackBox) -> Flow:
    manifold, field = Manifold(black_box.spec, **parts["manifold"]), Field(**parts["field"])
    size, features, width = len(black_box.spec.state), manifold.feature_count, field.times.shape[1]
    noise, tangents = parts["flow"]["noise"], manifold.tangent_count
    require_shapes(parts["manifold"], centre=(size,), scale=(size,))
    require_shapes(parts["flow"], np.float32, noise=(size, None))
    require_shapes(
        parts["field"],
        np.float32,
        first=(width, features),
        times=(None, width),
        second=(width, width),
        last=(tangents, width),
        offset=(tangents,),
    )
    count = len(parts["endings"]["states"])
    require_shapes(parts["endings"], np.float32, features=(features, count), reach=(count,))
    return Flow(manifold, Network.read(parts["encoder"], features, 2 * width + 1), field, noise)


def _lookahead(parts: storage.Parts, manifold: Manifold) -> Lookahead | None:
    if not (own := parts.get("lookahead")):
        return None
    tangents = manifold.tangent_count
    require_shapes(own, np.float32, scale=(tangents,), noise=(None, tangents, None))
    network = Network.read(own, manifold.feature_count, 2 * tangents)
    return Lookahead(network, own["scale"], own["noise"])


def load_verifier(path: Path | str, black_box: BlackBox) -> Verifier:
    """Read a fitted file, if it was fitted for this task. A few rollouts are run to tell.

    If the task's success criterion or noise is new, it is calibrated for that.
    """
    return decode_verifier(read_fitted(Path(path)), black_box, path)


def decode_verifier(data: bytes, black_box: BlackBox, path: object) -> Verifier:
    """The same, from the contents of the file at `path`."""
    with storage.opened(data, FORMAT, black_box, path) as (header, parts):
        size = len(black_box.spec.state)
        flow, endings = _flow(parts, black_box), TerminalStates(**parts["endings"])
        estimator = Estimator.of(flow, endings, black_box, _lookahead(parts, flow.manifold))
        verifier = Verifier(
            black_box,
            RoaModel(
                estimator,
                DecisionRule(**header["rule"]),
                StartSet.read(black_box.spec, parts["starts"]),
            ),
            CalibrationSet(**parts["trials"]),
            Guarantee(**header["guarantee"]),
            Certificate(**header["certificate"]),
            Replays.read(parts["replays"], size) if "replays" in parts else Replays.none(size),
        )
        now, then = _verdicts(verifier), parts["verdicts"]
        if not np.array_equal(now["failed"], then["failed"]):
            raise another_task(path, "failure criterion")
        if header["version"] == 1:
            verifier, is_stale = from_version_1(verifier, path)
        else:
            verifier = replace(verifier, replayed=storage.replay(black_box, path, verifier.replays))
            is_stale = header["noise"] != black_box.spec.noise_levels.tolist()
        new_success = not np.array_equal(now["outcomes"], then["outcomes"])
        if new_success or is_stale:
            verifier = verifier.recalibrated(new_success)
            _logger.info("%s: calibrated again for this task. %s", path, verifier.summary())
        verifier.query(verifier.model.starts.centre)  # which loads the kernels too
    return verifier
