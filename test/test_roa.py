import os
from dataclasses import replace

import numpy as np
import pytest
from conftest import CART, edited_task, write_runs
from scipy.spatial.transform import Rotation
from scipy.stats import binom

from capture_ros.errors import InputError
from capture_ros.roa import (
    Guarantee,
    Label,
    Reason,
    fit_verifier,
    load_verifier,
    save_verifier,
)
from capture_ros.roa.calibration_set import CalibrationSet
from capture_ros.roa.certificate import Sample, certify, set_threshold
from capture_ros.roa.manifold import embed, exp_map, log_map
from capture_ros.roa.model import Assessment
from capture_ros.roa.rule import DecisionRule
from capture_ros.roa.suggestions import suggestions
from capture_ros.tasks import load_task
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet

QUICK = {"effort": 0.25, "lookahead": False}
HASTY = {"effort": 0.02, "lookahead": False, "budget": 40, "calibration": 30}


def shipped(name):
    task = load_task(name)
    return load_verifier(task.fitted("roa", ""), task.black_box)


def outcomes(box, starts):
    return box.labels(np.array([path[-1] for path in box.until_failure(box.rollout(starts))]))


def uniform(box, count, rng):
    return StartSet.of(box.spec, "").sample(count, rng)


def recalibrated(verifier, runs, guarantee):
    return replace(verifier, calibration_set=runs, guarantee=guarantee).recalibrated(False)


@pytest.fixture(scope="module")
def verifier(cart):
    return fit_verifier(cart, rng=np.random.default_rng(0), effort=0.3)


@pytest.fixture(scope="module")
def weak(cart, tmp_path_factory):
    """Trained on a cart with a stronger motor, and given a rule that hardly abstains."""
    stronger = edited_task(
        tmp_path_factory.mktemp("cart"), CART, ("cart.py", "-1, 1)", "-1.5, 1.5)")
    )
    settings = {"effort": 0.25, "lookahead": False, "budget": 300, "calibration": 0}
    fitted = fit_verifier(stronger.black_box, rng=np.random.default_rng(1), **settings)
    return replace(
        fitted, black_box=cart, model=replace(fitted.model, rule=DecisionRule(0.5, 0.025))
    )


def test_labels_agree_with_the_carts_stopping_distance(verifier, rng):
    starts = uniform(verifier.black_box, 2000, rng)
    stops = np.abs(starts[:, 0] + starts[:, 1] * np.abs(starts[:, 1]) / 2)
    labels = verifier.query(starts).labels
    assert (labels[stops < 0.8] == Label.SUCC).mean() > 0.95
    assert (labels[stops > 1.1] == Label.FAIL).mean() > 0.97
    assert (labels[stops > 1.1] != Label.SUCC).all(), "a cart that leaves and returns has failed"


@pytest.mark.parametrize("which", ["verifier", "weak"])
def test_both_guarantees_hold_over_repeated_calibration(which, request, rng):
    fitted = request.getfixturevalue(which)
    model = fitted.model
    starts = uniform(fitted.black_box, 6000, rng)
    asked = Guarantee(alpha=0.25)
    seen = model.assess(starts)
    truth = outcomes(fitted.black_box, starts)
    scores = seen.scores[range(6000), truth]
    raw = model.rule.labels(model.estimator(starts))

    def sample(rows):
        return [Sample(Assessment(*(part[rows] for part in seen[:-1])), truth[rows, None])]

    coverages = []
    broken = 0
    recalls = []
    for _ in range(300):
        drawn = sample(rng.integers(6000, size=500))
        threshold = set_threshold(drawn, asked.alpha)
        found = certify(model, drawn, Label.SUCC, asked.test(Label.SUCC), threshold)
        succ = (raw == Label.SUCC) & (seen.confidences[:, Label.SUCC] >= found.level)
        coverages.append((scores <= threshold).mean())
        broken += succ.any() and (truth[succ] != Label.SUCC).mean() > asked.false_succ
        recalls.append(succ[truth == Label.SUCC].mean())
    assert np.mean(coverages) >= 1 - asked.alpha - 0.003
    assert broken <= binom.ppf(0.999, 300, 1 - asked.confidence)
    if which == "weak":
        assert (truth[raw == Label.SUCC] != Label.SUCC).mean() > asked.false_succ
        assert 0.1 < np.mean(recalls) < 0.95
        tight = set_threshold(sample(slice(None)), 0.02)
        assert (scores <= tight).mean() >= 0.98 and tight > 0
    else:
        assert np.mean(recalls) > 0.9


def test_a_succ_label_is_always_a_singleton_set(weak, rng):
    paths = weak.black_box.until_failure(weak.black_box.rollout(uniform(weak.black_box, 1000, rng)))
    loose = Guarantee(alpha=0.3, false_succ=0.1)
    fitted = recalibrated(weak, CalibrationSet.of(paths, 2), loose)
    answer = fitted.query(fitted.calibration_set.starts)
    succ = answer.labels == Label.SUCC
    assert (answer.sets[succ] == (True, False, False)).all()
    assert succ.sum() == fitted.certificate.succ.count > 0


def test_ten_calibration_rollouts_abstain_and_say_why(verifier, rng):
    few = CalibrationSet(*(part[:10] for part in verifier.calibration_set))
    fitted = recalibrated(verifier, few, Guarantee(alpha=0.05))
    answer = fitted.query(uniform(verifier.black_box, 50, rng))
    assert answer.sets.all() and (answer.labels == Label.UNC).all()
    assert (answer.reasons == Reason.TOO_FEW_CALIBRATION_ROLLOUTS).all()
    assert "needs at least 19 calibration rollouts, and there are 10" in fitted.summary()


def test_outside_the_starts_is_uncertain(verifier):
    answer = verifier.query([[0, 0], [0, 2.01], [1e14, 0]])
    assert answer.columns()["label"].tolist() == ["succ", "unc", "unc"]
    assert (answer.reasons[1:] == Reason.OUTSIDE_CALIBRATED_STARTS).all() and answer.sets[1:].all()
    with pytest.raises(InputError, match="v is nan"):
        verifier.query([0, np.nan])


def test_a_state_gets_one_answer_alone_in_a_batch_and_from_a_file(verifier, tmp_path, rng):
    starts = uniform(verifier.black_box, 150, rng)
    save_verifier(tmp_path / "roa.npz", verifier)
    loaded = load_verifier(tmp_path / "roa.npz", verifier.black_box)
    together = verifier.query(starts)
    alone = map(np.concatenate, zip(*map(loaded.query, starts), strict=True))
    assert all(map(np.array_equal, together, alone))
    assert together.probabilities.sum(axis=1) == pytest.approx(1)


def test_stored_calibration_starts_of_another_width_are_refused(verifier, tmp_path):
    runs = verifier.calibration_set
    narrow = replace(verifier, calibration_set=runs._replace(starts=runs.starts[:, :1]))
    save_verifier(tmp_path / "roa.npz", narrow)
    with pytest.raises(InputError, match="damaged.*'starts'"):
        load_verifier(tmp_path / "roa.npz", verifier.black_box)


def test_new_criteria(verifier, tmp_path):
    save_verifier(path := tmp_path / "roa.npz", verifier)
    left = edited_task(
        tmp_path / "left",
        CART,
        ("cart.py", "np.linalg.norm(states, axis=1) < 0.1", "states[:, 0] > 5"),
    )
    assert load_verifier(path, left.black_box).query([0, 0]).labels == Label.UNC
    narrow = edited_task(tmp_path / "narrow", CART, ("cart.py", "0]) > 1", "0]) > 0.9"))
    with pytest.raises(InputError, match="whose failure criterion differs"):
        load_verifier(path, narrow.black_box)
    wide = edited_task(tmp_path / "wide", CART, ("task.yaml", "[-2, 2]", "[-3, 3]"))
    with pytest.raises(InputError, match="whose starts differs"):
        load_verifier(path, wide.black_box)


def test_new_noise_is_certified_on_new_rollouts_or_not_at_all(verifier, tmp_path):
    save_verifier(path := tmp_path / "roa.npz", verifier)
    noisy = ("task.yaml", "budget:", "noise: {x: 0.01}\nbudget:")
    loaded = load_verifier(path, edited_task(tmp_path / "noisy", CART, noisy).black_box)
    assert all(claim.certified for claim in loaded.claims)
    unrunnable = ("task.yaml", "rollout: cart.py:rollout", "")
    loaded = load_verifier(path, edited_task(tmp_path / "robot", CART, noisy, unrunnable).black_box)
    assert loaded.calibration_runs == 100 and not loaded.claims[Label.FAIL].certified
    assert loaded.query([0.9, 1.9]).reasons == Reason.NOT_CERTIFIED


def test_an_older_file_s_fail_labels_are_certified_only_by_its_own_runs():
    whole = shipped("pendulum")
    assert whole.certificate.fail is None and whole.claims[Label.FAIL].certified
    runs = whole.calibration_set
    few = replace(whole, calibration_set=CalibrationSet(*(part[:60] for part in runs)))
    assert few.query([2.5, 0]).labels == Label.FAIL and "held to no rate" in few.summary()


def test_a_new_goal_is_certified_without_retraining(tmp_path, rng):
    """The pendulum's stall on one side becomes the goal, and every other end a failure."""
    spec = load_task("pendulum").spec.model_copy(update={"failure": None})
    (tmp_path / "goal.py").write_text("def stalled(states): return states[:, 0] > 1.9")
    old = replace(load_task("pendulum").black_box, spec=spec)
    new = replace(old, spec=spec.model_copy(update={"success": f"{tmp_path}/goal.py:stalled"}))
    settings = {
        "effort": 0.6,
        "lookahead": False,
        "budget": 200,
        "calibration": 700,
        "uniform": True,
    }
    save_verifier(tmp_path / "roa.npz", fit_verifier(old, rng=rng, **settings))
    starts = uniform(new, 1000, rng)
    succ = load_verifier(tmp_path / "roa.npz", new).query(starts).labels == Label.SUCC
    good = outcomes(new, starts) == Label.SUCC
    assert good.mean() < 0.5
    assert good[succ].mean() >= 0.95 and succ[good].mean() > 0.7


def test_logs_speak_only_for_where_they_started(cart, tmp_path, rng):
    starts = uniform(cart, 1200, rng)
    log = write_runs(tmp_path / "log.csv", cart.rollout(starts[starts.sum(axis=1) < 0]))
    box = replace(cart, spec=cart.spec.model_copy(update={"rollout": None}))
    answer = fit_verifier(box, [log], rng, **QUICK).query([[-0.2, -0.2], [-0.8, -1.8], [0.4, 0.4]])
    assert answer.labels.tolist() == [Label.SUCC, Label.FAIL, Label.UNC]
    assert answer.reasons[2] == Reason.OUTSIDE_CALIBRATED_STARTS


@pytest.mark.parametrize("kept", ["role", "episode"])
def test_suggested_starts_keep_their_roles(verifier, tmp_path, rng, kept):
    box = verifier.black_box
    table = suggestions(verifier.black_box, verifier.model.estimator, 40, 25, 0)
    starts = table[["x", "v"]].to_numpy()
    adaptive = (table.role == "training").to_numpy()
    gaps = np.abs(np.abs(starts[:, 0] + starts[:, 1] * np.abs(starts[:, 1]) / 2) - 1)
    assert np.median(gaps[adaptive]) < 0.6 * np.median(gaps[~adaptive])
    log = write_runs(tmp_path / "log.csv", box.rollout(starts), **{kept: table[kept].tolist()})
    calibration_set = fit_verifier(box, [log], rng, effort=0.01, lookahead=False).calibration_set
    assert np.sort(calibration_set.starts[:, 0]) == pytest.approx(np.sort(starts[~adaptive, 0]))


def test_an_interrupted_fit_resumes_and_repeats_no_rollout(tmp_path, monkeypatch):
    counted = (
        "cart.py",
        "    states = [starts]\n",
        "    import os\n"
        "    if os.environ['RUN'].count('x') >= int(os.environ['STOP']): raise KeyboardInterrupt\n"
        "    os.environ['RUN'] += os.environ['MARK'] * len(starts)\n"
        "    states = [starts]\n",
    )
    box = edited_task(tmp_path, CART, counted).black_box
    out = tmp_path / "roa.npz"

    def fit(stop, resumes=True):
        monkeypatch.setenv("STOP", str(stop))
        monkeypatch.setenv("MARK", "r")
        cache = RolloutCache.beside(out, box, 0) if resumes else RolloutCache(box)
        monkeypatch.setenv("MARK", "x")
        save_verifier(out, fit_verifier(box, rng=np.random.default_rng(0), cache=cache, **HASTY))
        return out.read_bytes()

    monkeypatch.setenv("RUN", "")
    for stop in (10, 33, 55):
        with pytest.raises(KeyboardInterrupt):
            fit(stop)
    resumed = fit(70)
    assert os.environ["RUN"].count("r") == 9, "each resumption replays three starts"
    assert resumed == fit(999, resumes=False)


def test_a_fit_that_is_interrupted_among_its_chosen_runs_resumes(cart, tmp_path):
    starts = []

    def rollout(batch):
        if len(starts) > stop:
            raise KeyboardInterrupt
        starts.extend(map(tuple, batch))
        return cart.rollout(batch)

    keys = cart.spec.model_dump(include={"state", "period", "starts"})
    keys["success"] = lambda states: np.abs(states).max(axis=1) < 0.1
    keys["failure"] = cart.has_failed
    box = load_task({**keys, "rollout": rollout}).black_box
    stop = 60 + 100 + 16
    with pytest.raises(KeyboardInterrupt):
        fit_verifier(box, cache=RolloutCache(box, tmp_path), budget=60, **QUICK)
    stop = np.inf
    resumed = fit_verifier(box, cache=RolloutCache(box, tmp_path), budget=60, **QUICK)
    assert len(starts) == len({*starts}) == 60 + resumed.calibration_runs


def test_a_changed_controller_does_not_resume(tmp_path):
    out = tmp_path / "roa.npz"
    starts = np.array([[0.5, 0.0]])
    (first,) = RolloutCache.beside(out, edited_task(tmp_path, CART).black_box, 0).run("a", starts)
    for edit, same in ((("cart.py", "weak", "feeble"), True), (("cart.py", "-4 *", "-2 *"), False)):
        cache = RolloutCache.beside(out, edited_task(tmp_path, CART, edit).black_box, 0)
        assert np.array_equal(cache.run("a", -starts)[0], first) == same


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("np.stack(states, axis=1)", "np.stack(states)", "it must return 3 arrays"),
        ("np.stack(states, axis=1)", "np.stack(states[1:], axis=1)", "not at its start"),
        ("np.stack(states, axis=1)", "None", "returned a NoneType"),
        ("-1, 1)", "-1, 1) * np.nan", "x is nan"),
        ("axis=1) < 0.1", "axis=1) + 0.1", "one boolean for each"),
    ],
)
def test_a_faulty_black_box_is_named(tmp_path, rng, old, new, complaint):
    with pytest.raises(InputError, match=f"cart.py.*{complaint}"):
        fit_verifier(edited_task(tmp_path, CART, ("cart.py", old, new)).black_box, rng=rng, **HASTY)


def test_geodesics_and_features_agree_with_scipy(rng):
    manifold = shipped("spatial_quadrotor").model.estimator.flow.manifold
    first = manifold.noise(200, rng)
    second = manifold.noise(200, rng)
    shape = manifold.shape
    one, other = (Rotation.from_quat(part[[10, 11, 12, 9]].T) for part in (first, second))
    tangents = log_map(first, second, shape)
    assert pytest.approx((one.inv() * other).as_rotvec(), abs=1e-4) == tangents[9:].T
    assert embed(exp_map(first, tangents, shape), shape) == pytest.approx(
        embed(second, shape), abs=1e-4
    )
    assert manifold.points(manifold.states(3 * first)) == pytest.approx(3 * first, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("pendulum", 0.39),
        ("cartpole", 0.2),
        ("planar_quadrotor", 0.3),
        ("spatial_quadrotor", 0.08),
        ("quadrotor", 1),
    ],
)
def test_shipped_verifiers_fit_their_systems(name, share, rng, caplog):
    fitted = shipped(name)
    assert not caplog.records
    starts = uniform(fitted.black_box, 100 if name == "quadrotor" else 600, rng)
    truth = outcomes(fitted.black_box, starts)
    labels = fitted.query(starts).labels
    assert (truth == Label.SUCC).mean() == pytest.approx(share, abs=0.05)
    assert (labels == truth).mean() > 0.94
    assert (truth[labels == Label.SUCC] == Label.SUCC).mean() > 0.94
    turned = starts + 2 * np.pi * fitted.black_box.spec.is_angle
    turned[:, fitted.black_box.spec.quaternion_axes] *= -1
    assert (fitted.query(turned).labels == labels).mean() > 0.995
