import functools
import itertools
import math
import pickle
import random
import re
from collections import namedtuple
from dataclasses import dataclass
from math import cos, sin
from unittest import mock

import cloudpickle
import numba
import numpy as np
import pytest

from capture_ros.compiling import machine_code
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.planning import Controls, Planner, PlannerSettings, Problem
from capture_ros.regions import (
    CompiledModel,
    FunctionModel,
    Inputs,
    Parameter,
    check_coverage,
    compiled,
    fit_regions,
    load_regions,
    save_regions,
)
from capture_ros.regions.noise import noise_draws
from capture_ros.tasks import load_task


@compiled(noise=2, parameters={"lag": Parameter(0.3, 0.05, 1.0)})
def unicycle(state, action, noise, lag):
    x, y, heading, speed = state
    speed = speed + 0.05 * (action[0] - speed) / lag + 0.02 * noise[0]
    heading = heading + 0.05 * (action[1] + 0.1 * noise[1])
    return x + 0.05 * speed * cos(heading), y + 0.05 * speed * sin(heading), heading, speed


def one_step(function, starts):
    """The compiled function of each column of `starts`, whose action is 0.5."""
    model = CompiledModel(compiled(function), [False] * len(starts))
    return model.rollout(Inputs.of(starts, np.full((1, 1, starts.shape[1]), 0.5)), 1, 1, None)[
        0, :, 0
    ]


def assert_as_python(function, starts, tolerance=3e-6):
    starts = np.asarray(starts, np.float32).astype(float)
    expected = [function(start.copy(), np.array([0.5]), ()) for start in starts.T]
    found = one_step(function, starts)
    assert found == pytest.approx(np.array(expected, float).T, rel=tolerance, abs=tolerance)


GAINS = np.array([[1.0, 2.0], [3.0, -4.0]])
GRIP = np.arange(12.0).reshape(3, 4) ** 2
Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True)
class Tyre:
    grip: float

    def force(self, slip, load=2.0):
        if abs(slip) > 1:
            return math.copysign(self.grip * load, slip)
        return self.grip * load * slip


TYRE = Tyre(0.7)


@numba.njit
def jitted(x):
    return x if x > 0 else 0.1 * x


def branches(state, action, noise):
    x, y = state
    if x > 0 and not y < -0.5:
        x, y = y, 2 * x
    elif -1 < y < 1 or x < -2:
        y = -y
    else:
        if x > y:
            return 7, x
        x = (x > -1) * 3 + (y or 2)
    return x + (1 if y > 0 else -1), max(x, y, 0.2) - min([x, action[0]])


def loops(state, action, noise):
    x, y = state
    total = 0
    for turn in range(5):
        if x > 1:
            for inner in range(2):
                total += state[inner]
            break
        if y > turn - 2:
            continue
        x += 0.4 * turn
    else:
        total = -y
    return x, total


def unbounded_loops(state, action, noise):
    x, y = 9 * state
    turns = 0
    while x > math.pi:
        x -= math.tau
        turns += 1
    while True:
        inner = 0.0
        while inner < abs(y):
            inner += 1.5
        turns += inner
        y /= 2
        if abs(y) < 1:
            break
        if turns > 30:
            return -x, 0
    return x, turns


def arrays(state, action, noise):
    force = np.zeros(2)
    view = force[1:]
    if state[0] > 0:
        force += GAINS @ state
        view[0] = np.linalg.norm(state)
    turn = np.array([[np.cos(state[1]), 1], [0, 2]])
    after = state + 0.1 * np.clip(turn.T @ force, -1, [2, 3]) + np.where(state > 0, state**2, 1)
    state[0] = np.cross([*state, 1], [0, 1, 2]).sum()
    return np.tanh(after) + np.linalg.inv(GAINS)[0] * state[0]


def matrices(state, action, noise):
    x, y = state
    mass = np.array([[0, 2 + x * x, 0.1 * y], [3 + y * y, x, 0], [x, 0, 5]])
    return np.linalg.solve(mass, [1, x, y])[0], np.linalg.inv(mass)[1, 0]


def reductions(state, action, noise):
    values = np.zeros(4)
    np.reshape(values, (2, 2))[0] = state.astype(float).clip(None, 1)
    values[values < -1] = 3
    whole, rest = divmod(state[0], 0.3)
    either = np.logical_or(state[0] > 1, (state < -1).any())
    first = np.max(values) + state.min() + np.clip(rest, a_min=0.1, a_max=0.2) + either
    return first, np.polyval([1, 2, 3], whole) + round(state[1], 1) + math.fsum(state)


def lists(state, action, noise):
    values = [2 * value for value in state]
    values.append(sum(tuple(value * value for value in state)))
    values[1] += 1 if all(value < 0 for value in state) else 0
    named = {"a": state[0]}
    if state[1] > 0:
        values[0] += 1
        named["a"] = 5
        state = [1.0, state[0]]
    pair = Pair(*values[1:]) if any(value > 1 for value in values) else Pair(0, 1)
    return values[0] + named["a"] + state[1], pair.left * pair.right


def helpers(state, action, noise):
    gain = 2

    def scaled(value, extra=1):
        return gain * value + extra

    gain = state[1]
    halve = functools.partial(TYRE.force, load=0.5)
    return scaled(TYRE.force(state[0])) + halve(gain), sum(map(lambda v: jitted(v), state))  # noqa: C417


def tables(state, action, noise):
    row = int(min(abs(state[0]), 2))
    side = -1 if state[1] > 0 else 0
    return GRIP[row, side] + GRIP[row][1] + state[side], np.interp(state[1], [-1, 0, 2], [3, 1, 2])


def arithmetic(state, action, noise):
    x, y = state
    return x % 0.7 + x // -0.3 + round(y) + y**3 + abs(x) ** -1.5, 2**y + abs(x) ** y + x ** int(y)


@pytest.mark.parametrize(
    "function",
    [
        branches,
        loops,
        unbounded_loops,
        arrays,
        matrices,
        reductions,
        lists,
        helpers,
        tables,
        arithmetic,
    ],
)
def test_a_step_gives_what_python_does(function, rng):
    assert_as_python(function, 1.5 * rng.normal(size=(2, 150)), 3e-5)


def test_the_usual_maths_is_within_a_few_roundings(rng):
    names = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp expm1 log1p erf floor ceil"
    functions = [getattr(math, name) for name in names.split()] + [np.sign, np.cbrt, np.rad2deg]
    positive = [math.log, math.log2, math.log10, math.sqrt]
    pairs = [math.atan2, math.hypot, math.fmod, math.remainder, np.minimum]

    def everything(state, action, noise):
        x = state[0]
        values = [f(x) for f in functions] + [f(1e4 * abs(x)) for f in positive]
        return values + [f(x, state[1]) for f in pairs] + [sin(1024 * x), math.exp(64 * x)]

    shape = (len(functions + positive + pairs) + 2, 300)
    assert_as_python(
        everything, rng.uniform(-0.99, 0.99, shape) * 10.0 ** -rng.integers(4, size=300)
    )


def test_what_python_refuses_is_not_a_number_and_spoils_no_other_lane():
    def step(state, action, noise):
        x, y = state
        assert x != 1, "not one"
        while x == 2:
            y += 1
        return math.log(y) if y < 1 else math.sqrt(y), GRIP[0][int(x)]

    found = one_step(step, np.array([[1, 2, 0, 9, 3.0], [4, 4, -1, 4, 4]]))
    expected = [[np.nan, np.nan, np.nan, 2, 2], [np.nan, np.nan, 0, np.nan, 9]]
    assert np.array_equal(found, expected, equal_nan=True)


MEMORY = [0.0]


def prints(state, action, noise):
    x = state[0]
    print(x)  # here
    return state


def draws(state, action, noise):
    return state + np.random.normal()  # here


def draws_in_a_helper(state, action, noise):
    def wobble():
        return random.gauss(0, 1)  # here

    return state + wobble()


def remembers(state, action, noise):
    MEMORY[0] = state[0]  # here
    return state


def counts(state, action, noise):
    global MEMORY
    MEMORY = state  # here
    return state


def ranges(state, action, noise):
    for _ in range(int(state[0])):  # here
        state = 2 * state
    return state


def grows(state, action, noise):
    values = [0]
    if state[0] > 0:
        values.append(1)  # here
    return values


def changes_sort(state, action, noise):
    force = None
    if state[0] > 0:
        force = 1.0
    return state[0], force  # here


def changes_an_alias(state, action, noise):
    first, second = [0], [1]
    either = first if state[0] > 0 else second
    either[0] = 5  # here
    return first[0], second[0]


def fills(state, action, noise):
    gains = np.zeros((2, 2))
    np.fill_diagonal(gains, 1)  # here
    return gains @ state


def misspells(state, action, noise):
    return state[0], gravty  # noqa: F821 # here


def overruns(state, action, noise):
    return state[0], noise[0]  # here


def returns_too_few(state, action, noise):
    return (state[0],)  # here


def imports(state, action, noise):
    x = 1
    import os  # here

    return state * x * len(os.sep)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (prints, "print is not maths"),
        (draws, "from `noise`"),
        (draws_in_a_helper, "from `noise`"),
        (remembers, "in the state"),
        (counts, "in the state"),
        (ranges, "not known until"),
        (grows, "not its length"),
        (changes_sort, "only numbers may differ"),
        (changes_an_alias, "change a copy"),
        (fills, "assigning to its items"),
        (misspells, "'gravty' is not defined"),
        (overruns, "out of bounds"),
        (returns_too_few, "as 2 numbers"),
        (imports, "more plainly"),
    ],
)
def test_a_step_that_cannot_be_compiled_is_told_its_line(function, reason):
    place = r"test_compiled.py, line \d+: cannot compile `.*# here`: .*"
    with pytest.raises(InputError, match=place + re.escape(reason)):
        one_step(function, np.ones((2, 3)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"noise": -1}, "noise is -1"),
        ({"parameters": {"lag": 0.3}}, "give Parameter"),
        ({"parameters": {"lag": Parameter(2, 0, 1)}}, "in that range"),
        ({"parameters": {"lag": Parameter(0, 0, 1)}}, r"must take \(state, action, noise, lag\)"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(InputError, match=message):
        compiled(**settings)(branches)


@pytest.mark.parametrize(("samples", "far"), [(1, 0), (45, 0), (700, 0), (45, 5e6)])
def test_a_rollout_is_that_of_the_same_model_in_numpy(samples, far, rng):
    count, steps, is_angle = 6, 7, [False, False, True, False]
    draws = iter(noise_draws(count, steps, 2).repeat(samples, axis=2))

    def batched(states, actions, _):
        rows = zip(states, actions, next(draws).T.astype(float), strict=True)
        return np.array([unicycle(*row) for row in rows])

    starts = rng.normal(size=(4, samples)) + np.array([[far], [0], [3], [0]])
    inputs = Inputs.of(starts, rng.normal(size=(steps, 2, samples)))
    expected = FunctionModel(batched, is_angle).rollout(inputs, count, 3, rng)
    model = pickle.loads(cloudpickle.dumps(CompiledModel(unicycle, is_angle)))
    path, particles = model.roll(inputs, count, 3, keep=True)
    assert np.abs(particles - expected).max() < 1e-5
    assert np.abs(path[1:] - expected.mean(axis=2)).max() < 1e-5
    assert np.array_equal(model.roll(inputs, count, 3, keep=False).path, path)
    alone = model.rollout(Inputs(*(field[..., -1:] for field in inputs)), count, 3, rng)
    assert np.array_equal(alone, particles[..., -1:])


def test_a_far_start_changes_no_other_samples_rounding(rng):
    model = CompiledModel(unicycle, [False, False, True, False])
    inputs = Inputs.of(rng.normal(size=(4, 3)) * [900, 1e6, 1], rng.normal(size=(5, 2, 3)))
    alone = [model.rollout(Inputs(*(f[..., [i]] for f in inputs)), 4, 5, rng) for i in range(3)]
    assert {one.itemsize for one in alone} == {4, 8}
    assert np.array_equal(model.rollout(inputs, 4, 5, rng), np.concatenate(alone, axis=3))


def test_a_step_needs_no_source_file(rng):
    scope = {}
    exec("def step(s, a, n):\n    return s[::-1] if s[0] > 0 else s", scope)
    assert_as_python(scope["step"], rng.normal(size=(2, 20)))


def test_a_long_for_loop_still_unrolls(rng):
    scope = {}
    body = "        s[0] += 0.1 * s[1]\n" * 30 + "        if s[0] > 1:\n            break\n"
    exec(f"def step(s, a, n):\n    for _ in range(3):\n{body}    return s", scope)
    assert_as_python(scope["step"], rng.normal(size=(2, 20)), 1e-4)


def test_machine_code_is_kept_on_disk_and_a_damaged_file_is_made_again(monkeypatch, tmp_path):
    monkeypatch.setattr(machine_code, "_WORTH_KEEPING", -1)
    monkeypatch.setattr(machine_code, "_folder", lambda: tmp_path)
    stored = mock.Mock(wraps=machine_code._store)
    monkeypatch.setattr(machine_code, "_store", stored)
    for is_damaged, compilations in ((False, 1), (False, 1), (True, 2)):
        for path in tmp_path.iterdir():
            path.write_bytes(path.read_bytes()[: -9 if is_damaged else None])
        machine_code.machine_code.cache_clear()
        assert one_step(lambda state, *_: 7 * state, np.ones((1, 1))) == 7
        assert stored.call_count == compilations


def test_a_changed_constant_is_seen_by_the_next_model(monkeypatch):
    def step(state, action, noise):
        return state * MEMORY[0]

    for gain in (2.0, 3.0):
        monkeypatch.setitem(globals(), "MEMORY", [gain])
        assert one_step(step, np.ones((1, 1))) == gain


@pytest.mark.parametrize(("count", "size"), [(8, 2), (9, 4), (4, 5)])
def test_the_noise_has_unit_variance_and_no_bias(count, size):
    draws = noise_draws(count, 5, size)
    covariances = draws @ draws.swapaxes(1, 2) / count
    assert np.allclose(draws.sum(axis=2), 0, atol=1e-5)
    assert np.allclose(np.einsum("tkk->tk", covariances), 1, atol=1e-5)
    assert np.allclose(covariances, np.eye(size), atol=1e-5) == (2 * size <= count)
    assert np.array_equal(noise_draws(count, 2, size), draws[:2])


def drive(rng, runs):
    episodes = []
    for _ in range(runs):
        actions = rng.uniform(-1, 1, (6, 2)).repeat(5, axis=0)
        step = lambda state, action: unicycle(state, action, rng.normal(0, 1.5, 2), 0.6)  # noqa: E731
        states = itertools.accumulate(actions, step, initial=(*rng.uniform(-3, 3, 3), 0))
        episodes.append((np.array([*states]), actions))
    return Log.from_episodes(episodes)


@pytest.mark.parametrize("pose", [[], ["x", "y", "heading"]])
def test_a_task_fits_its_parameters_covers_and_plans(pose, rng, tmp_path):
    names = {"state": ["x", "y", "heading", "speed"], "action": ["drive", "steer"]}
    keys = {"angles": ["heading"], "period": 0.05, "configuration": ["x", "y"], "pose": pose}
    task = load_task({**names, **keys, "model": unicycle})
    save_regions(tmp_path / "a.npz", fit_regions(task.system, drive(rng, 200), rng, steps=4))
    regions = load_regions(tmp_path / "a.npz", task.system)
    assert regions.calibration.model_values["lag"] == pytest.approx(0.6, abs=0.06)
    checked = check_coverage(regions, drive(rng, 150), rng, step=4).total.as_json()
    assert 0.87 < checked["coverage"] < 0.93

    def distance(rollouts):
        means = rollouts.forecast.particles[:, :2].mean(axis=2)  # which are made again, when asked
        assert np.allclose(means, rollouts.forecast.path[1:, :2], atol=1e-5)
        return np.linalg.norm(means - [[1], [1]], axis=1).mean(axis=0)

    problem = Problem(Controls(-1, 1), {"distance": distance})
    planner = Planner(regions, problem, PlannerSettings(samples=100, temperature=0.01))
    state, plan = (0, 0, 0, 0), None
    for _ in range(100):
        plan = planner.plan(state, rng, plan)
        state = unicycle(state, plan.action, rng.normal(size=2), lag=0.6)
    assert math.dist(state[:2], (1, 1)) < 0.2
