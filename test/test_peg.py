import copy
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import yaml
from conftest import capture
from explored import PEG_HELD_OUT
from PIL import Image

from capture_ros.files.logs import Log
from capture_ros.regions import (
    INFEASIBLE,
    Inputs,
    Parameter,
    check_coverage,
    check_upper_bounds,
    fit_regions,
)
from capture_ros.robots.peg.contacts import GAP, KINDS, NORMAL, find_contacts
from capture_ros.robots.peg.parts import FORCE, HOLE_DEPTH, HOLE_RADIUS, PEG_RADIUS
from capture_ros.robots.peg.rig import SCALE, Rig
from capture_ros.robots.peg.space import TOUCH
from capture_ros.tasks import load_task

CLEARANCE = 2 * (HOLE_RADIUS - PEG_RADIUS)


@pytest.fixture(scope="module")
def peg():
    return load_task("peg")


def press(pose, steps, **options):
    rig = Rig(1 / 15, **options)
    rig.place(np.array(pose))
    states = []
    for _ in range(steps):
        rig.run(np.array([2 * (pose[0] - rig.tip[0]), -0.02, -2 * rig.tip[4]]), np.zeros(2))
        states.append(rig.state())
    return np.array(states)


def contacts(pose):
    find_contacts(*pose, found := np.empty((3, 8)))
    return found


def test_a_centred_peg_seats_and_an_oversized_one_does_not():
    assert press([0, HOLE_DEPTH + 1e-5, 0], 20)[-1, 1] < 0.001
    assert press([0, HOLE_DEPTH + 1e-5, 0], 20, peg_radius=0.0041)[-1, 1] > HOLE_DEPTH - CLEARANCE


def test_a_peg_pressed_on_the_rim_barely_sinks_and_feels_the_push():
    states = press([0.001, HOLE_DEPTH + 1e-4, 0], 15)
    assert states[:, 1].min() > HOLE_DEPTH - CLEARANCE / 2
    assert states[-1, 6] == pytest.approx(500 * 0.02, rel=0.05)


def test_starts_are_as_stated_and_the_disturbance_moves_the_free_tip(peg, rng):
    plant, starts, moves = peg.plant(), [], []
    for _ in range(200):
        starts.append(plant.reset(rng)[:3])
        moves.append(plant.step(np.zeros(3))[:2] - starts[-1][:2])
    assert np.min(starts, axis=0) == pytest.approx([-0.03, 0.03, -0.349], rel=0.05)
    assert np.max(starts, axis=0) == pytest.approx([0.03, 0.06, 0.349], rel=0.05)
    assert (np.std(moves, axis=0) >= 0.0003).all()


def test_a_seed_repeats_after_a_contact_heavy_episode(peg):
    used = peg.plant()
    assert max(used.explore(np.random.default_rng(seed))[0][:, 6].max() for seed in range(3)) > 5
    fresh, again = (plant.explore(np.random.default_rng(7))[0] for plant in (peg.plant(), used))
    assert np.array_equal(fresh, again)


def kind_by_pybullet(rig):
    """From where PyBullet's contact points lie; None if the nearest is too marginal to call."""
    found = rig.world.getContactPoints(rig.arm)
    points = np.array([(*point[6], point[8]) for point in found]).reshape(-1, 4) / SCALE
    leans_to = points[:, 0] * np.sign(rig.tip[4]) > HOLE_RADIUS / 2
    floor = points[:, 2] < 1e-4
    groups = [points[floor], points[leans_to & ~floor], points[~leans_to & ~floor]]
    nearest = [group[group[:, 3].argmin()] if len(group) else np.ones(4) for group in groups]
    if any(TOUCH / 4 < point[3] < 2.5 * TOUCH for point in nearest):
        return None
    seated, ahead, behind = (point[3] < TOUCH for point in nearest)
    if seated or not (ahead or behind):
        return "seated" if seated else "free"
    x, y, z, _ = nearest[1 if ahead else 2]
    if np.hypot(x, y) > HOLE_RADIUS + 1e-4:
        return "tip_on_top"
    if ahead:
        return "two_point" if behind else "side_on_rim"
    return "tip_on_wall" if z < HOLE_DEPTH - 1e-4 else "tip_on_rim"


def test_the_indexer_agrees_with_pybullets_contact_points(peg, rng, monkeypatch):
    plant, pairs = peg.plant(), Counter()
    step = plant.step

    def watched(action):
        state = step(action)
        plant.rig.world.performCollisionDetection()
        if theirs := kind_by_pybullet(plant.rig):
            pairs[theirs, KINDS[peg.space.locate(state[None, :3]).kinds[0]]] += 1
        return state

    monkeypatch.setattr(plant, "step", watched)
    for _ in range(80):
        plant.explore(rng)
    totals = {kind: sum(n for (theirs, _), n in pairs.items() if theirs == kind) for kind in KINDS}
    assert all(pairs[kind, kind] >= max(5, 0.7 * totals[kind]) for kind in KINDS), pairs
    assert sum(pairs[kind, kind] for kind in KINDS) > 0.9 * pairs.total(), pairs


def near_the_mouth(rng, count):
    spreads = rng.choice([0.03, 0.3, 1], (count, 1)) * [0.002, 0, 0.2]
    return rng.normal([0, HOLE_DEPTH, 0], spreads + np.array([0, 0.001, 0]))


def test_gaps_are_negative_just_where_the_solids_overlap(rng):
    turn, up = np.meshgrid(np.linspace(0, 2 * np.pi, 721), np.linspace(0, 0.006, 301))
    out, y = PEG_RADIUS * np.cos(turn), PEG_RADIUS * np.sin(turn)
    overlaps = []
    for x, z, theta in near_the_mouth(rng, 300):
        gap = contacts((x, z, theta))[:, GAP].min()
        if abs(gap) > 2e-5:
            sin, cos = np.sin(theta), np.cos(theta)
            outside = np.hypot(x + out * cos + up * sin, y) > HOLE_RADIUS
            overlaps.append((outside & (z - out * sin + up * cos < HOLE_DEPTH)).any())
            assert overlaps[-1] == (gap < 0), (x, z, theta)
    assert 0.2 < np.mean(overlaps) < 0.8


def test_contacts_are_projected_onto_their_strata_with_true_normals(peg, rng):
    kinds, placed = peg.space.locate(near_the_mouth(rng, 30_000))
    assert {KINDS[kind] for kind in kinds if kind != INFEASIBLE} == set(KINDS) - {"seated"}
    errors = []
    for pose in placed[kinds > 0][:500]:
        found = contacts(pose)
        row = np.abs(found[:, GAP]).argmin()
        assert abs(found[:, GAP].min()) < 1e-5
        slopes = [
            (contacts(pose + move)[row, GAP] - found[row, GAP]) / 1e-9 for move in 1e-9 * np.eye(3)
        ]
        errors.append(np.abs((slopes - found[row, NORMAL : NORMAL + 3]) / [1, 1, PEG_RADIUS]).max())
    assert np.quantile(errors, 0.9) < 0.02


def test_the_model_rests_on_the_block_and_slides_down_the_hole(peg, rng):
    starts = np.zeros((7, 2))
    starts[:2] = [[0.01, 0], [0.027, 0.02]]
    actions = np.tile(np.array([0, -0.02, 0])[:, None], (10, 1, 2))
    particles = peg.system.model.rollout(Inputs.of(starts, actions), 8, 2, rng)
    assert particles[-1, 1].mean(axis=0) == pytest.approx([HOLE_DEPTH, 0], abs=1e-4)
    kinds = peg.space.locate(particles[:, :3].swapaxes(0, 1).reshape(3, -1).T).kinds
    assert (kinds != INFEASIBLE).all()


@pytest.fixture(scope="module")
def held_out():
    return PEG_HELD_OUT.read()


def test_held_out_coverage(peg_regions, held_out, rng):
    assert check_coverage(peg_regions, held_out, rng).overall.share == pytest.approx(0.9, abs=0.025)


def test_the_bound_on_force_covers_and_tells_gentle_steps_from_impacts(peg_regions, held_out):
    found = check_upper_bounds(peg_regions, held_out)["force"]
    assert found.total.covered.share == pytest.approx(0.99, abs=0.007)
    assert (held_out.states[:, FORCE] > 15).mean() > 0.08
    assert found.allowed > 2000 and found.exceeded < 0.005 * found.allowed


def test_coverage_in_each_kind_over_many_splits(peg_regions, held_out, rng):
    """One split has too few steps of a rare kind to tell 90% from 85%. The mean of many can."""
    model = copy.copy(peg_regions.system.model)
    model.parameters = {name: Parameter(*[one.value] * 3) for name, one in model.parameters.items()}
    spec = peg_regions.system.spec.model_copy(update={"ceilings": {}})
    system, counts = replace(peg_regions.system, model=model, spec=spec), Counter()
    for _ in range(40):
        fits = (rng.random(held_out.episodes.max() + 1) < 0.7)[held_out.episodes]
        parts = held_out.states, held_out.actions, held_out.runs, held_out.episodes, held_out.roles
        fit, check = (Log(*(part[at] for part in parts)) for at in (fits, ~fits))
        strata = check_coverage(fit_regions(system, fit, rng, steps=1), check, rng).strata
        for kind, part in strata.items():
            counts.update({(kind, "held"): part.share * part.count, kind: part.count})
    shares = [counts[kind, "held"] / counts[kind] for kind in KINDS]
    assert shares == pytest.approx([0.9] * 7, abs=0.02)


def test_the_demo_inserts_and_reports_force(tmp_path, peg_params):
    done = capture("demo", "peg", "--params", peg_params, "--out", tmp_path, "--json")
    assert done.returncode == 0, done.stderr
    summary = yaml.safe_load(done.stdout)
    assert summary["successes"] == 1 and 1 < summary["peak_force"] < 25
    assert Image.open(tmp_path / "animation.gif").n_frames == summary["steps"] + 1
