"""Rows from samples, whatever their clocks and delays. Bags and live topics share this code."""

from itertools import cycle, pairwise

import numpy as np
import pytest

from capture_ros.errors import InputError
from capture_ros.files.resampling import Resampler
from capture_ros.files.samples import Sample
from capture_ros.files.signals import Signals
from capture_ros.runtime.readings import Readings

SPEC = Signals(state=["x"], action=["u"], period=0.1)
EPOCH = 1_800_000_000 * 10**9
MS = 10**6


def drive(ms=20_000, odometry=50, commands=500, phase=0, first_command=0):
    """A cart whose speed is its command, so that a right row has Δx = 0.1 u.

    Each sample is stamped, and arrives at once.
    """
    rng, samples, x, u = np.random.default_rng(0), [], 0.0, 0.0
    for tick in range(ms):
        now = EPOCH + tick * MS
        if tick >= first_command and tick % commands == phase:
            u = rng.uniform(1, 2)
            samples.append(Sample(now, now, {"u": u}))
        if tick % odometry == 0:
            samples.append(Sample(now, now, {"x": x}))
        x += u / 1000
    return samples


def changed(samples, name, **changes):
    """The samples, with a function of each one of `name` in place of a field."""
    return [
        one._replace(**{key: new(one) for key, new in changes.items()})
        if name in one.values
        else one
        for one in samples
    ]


def rows_of(samples, spec=SPEC, is_bag=False):
    resampler = Resampler(spec, is_patient=is_bag)
    arriving = sorted(samples, key=lambda one: one.arrival)
    return [row for one in arriving for row in resampler.add(one)] + resampler.finish()


def table(rows):
    return [(row.stamp, *row.state, *row.action, row.follows) for row in rows]


def errors(rows):
    """How far each step is from what its action gives."""
    steps = pairwise(rows)
    return np.array([abs(b.state - a.state - 0.1 * a.action)[0] for a, b in steps if b.follows])


def test_rows_are_whole_periods_apart_however_large_the_stamps():
    rows = rows_of(drive())
    assert [row.stamp for row in rows] == [EPOCH + 100 * MS * count for count in range(200)]
    assert len(errors(rows)) == 199 and errors(rows).max() < 1e-9


@pytest.mark.parametrize("dropped", [1, 2, 3])
def test_the_first_odometry_does_not_set_the_phase(dropped):
    command, *rest = drive()
    rows = rows_of([command, *rest[dropped:]])
    assert table(rows)[1:] == table(rows_of(drive()))[1 - len(rows) :]


def test_a_dropout_does_not_move_the_phase():
    samples = [one for one in drive() if not 1100 < (one.stamp - EPOCH) // MS < 1450]
    samples = [one for one in samples if (one.stamp, *one.values) != (EPOCH + 1500 * MS, "x")]
    assert {row.stamp % (100 * MS) for row in rows_of(samples)} == {0}


@pytest.mark.parametrize(("odometry", "phase"), [(10, 30), (10, 70), (100, 40), (50, 225)])
def test_rows_move_to_the_commands_phase(odometry, phase):
    first = Sample(EPOCH, EPOCH, {"u": 0.0})  # which is out of step with the rest
    rows = rows_of([first, *drive(30_000, odometry, phase=phase)])
    assert sum(not row.follows for row in rows) == 2
    assert {(row.stamp - EPOCH) // MS % 100 for row in rows[120:]} == {phase % 100}


@pytest.mark.parametrize("phase", [20, 25, 30])
def test_a_sensor_is_about_as_noisy_at_any_phase(rng, phase):
    """Else regions that were calibrated between its samples would be too small on them."""
    noise = lambda one: {"x": one.stamp % 10**12 / 1e9 + rng.normal(0, 0.01)}  # noqa: E731
    rows = rows_of(changed(drive(100_000, phase=phase), "x", values=noise))
    assert rows[-1].stamp % (50 * MS)
    assert np.std([row.state[0] - row.stamp % 10**12 / 1e9 for row in rows[120:]]) == pytest.approx(
        0.01, rel=0.15
    )


@pytest.mark.parametrize("commands", [33, 101, 137])
def test_commands_that_keep_no_phase_break_no_run(commands):
    assert len(errors(rows_of(drive(60_000, commands=commands)))) == 599


def test_a_command_that_answers_a_state_belongs_to_its_row():
    samples = drive(odometry=100, commands=100, phase=5)
    rows = rows_of(changed(samples, "u", stamp=lambda one: 0))
    assert [row.action[0] for row in rows[1:]] == [one.values["u"] for one in samples[3::2]]
    assert {row.stamp % (100 * MS) for row in rows} == {0}


def test_a_sensor_that_keeps_the_period_is_not_interpolated(rng):
    stamps = EPOCH + (100.3 * MS * np.arange(300) + rng.uniform(0, 3 * MS, 300)).astype(int)
    samples = [Sample(stamp, stamp, {"x": rng.normal()}) for stamp in stamps.tolist()]
    rows = rows_of(samples, Signals(state=["x"], period=0.1))
    assert [row.state[0] for row in rows] == [one.values["x"] for one in samples]


@pytest.mark.parametrize("late", ["x", "u", "xu"])
@pytest.mark.parametrize("least", [0, 200])
def test_live_rows_are_the_bags_in_spite_of_latency_and_jitter(rng, late, least):
    """Messages may even overtake each other. Only one that is later than any before is missed."""
    samples = drive(60_000)
    for name in late:
        delay = lambda one: one.arrival + int(rng.uniform(least, 200) * MS)  # noqa: E731
        samples = changed(samples, name, arrival=delay)
    truth = {*table(rows_of(drive(60_000)))}
    bag, live = ({*table(rows_of(samples, is_bag=is_bag))} for is_bag in (True, False))
    assert len(bag & truth) >= 598 and len(live & truth) >= 590


def test_a_row_waits_for_its_command_no_longer_than_commands_are_late():
    samples = changed(drive(1150), "u", arrival=lambda one: one.arrival + 70 * MS)
    resampler = Resampler(SPEC)
    for one in sorted(samples, key=lambda one: one.arrival):
        resampler.add(one)
    assert resampler.is_waiting and not resampler.due(EPOCH + 1189 * MS)
    assert [row.stamp for row in resampler.due(EPOCH + 1191 * MS)] == [EPOCH + 1100 * MS]


def test_late_odometry_does_not_shift_commands_that_have_no_stamp():
    samples = changed(drive(), "x", arrival=lambda one: one.arrival + 200 * MS)
    assert table(rows_of(changed(samples, "u", stamp=lambda one: 0))) == table(rows_of(drive()))


@pytest.mark.parametrize("name", ["x", "u"])
@pytest.mark.parametrize(
    "stamp",
    [lambda one: 0, lambda one: EPOCH, lambda one: 7, lambda one: one.stamp - EPOCH + 10**10],
    ids=["none", "frozen now", "frozen long ago", "another clock"],
)
def test_stamps_that_cannot_be_used_give_the_same_steps(name, stamp):
    steps = errors(rows_of(changed(drive(), name, stamp=stamp)))
    assert len(steps) == 199 and steps.max() < 1e-9


def test_stamps_that_freeze_begin_a_new_run_but_a_pause_does_not():
    frozen = rows_of(changed(drive(), "x", stamp=lambda one: min(one.stamp, EPOCH + 5000 * MS)))
    assert frozen[-1].run == 1 and len(frozen) > 185
    samples = [
        one._replace(arrival=one.arrival + 3000 * MS * (one.stamp > EPOCH + 5050 * MS))
        for one in drive()
    ]
    last = next(one for one in samples if one.stamp == EPOCH + 5050 * MS)
    samples += [last._replace(arrival=last.arrival + ms * MS) for ms in range(50, 3000, 50)]
    assert table(rows_of(samples)) == table(rows_of(drive()))


@pytest.mark.parametrize("speed", [0.25, 4])
def test_simulated_time_may_run_at_any_speed(speed):
    samples = [
        Sample(EPOCH + int((stamp - EPOCH) / speed), (stamp - EPOCH) * ("x" in values), values)
        for _, stamp, values, _ in drive()
    ]
    steps = errors(rows_of(samples))
    assert len(steps) == 199 and steps.max() < 1e-9


@pytest.mark.parametrize("is_bag", [False, True])
def test_a_clock_that_restarts_begins_a_new_run(is_bag):
    again = [one._replace(arrival=one.arrival + 5000 * MS) for one in drive(5000)]
    rows = rows_of(drive(5000) + again, is_bag=is_bag)
    assert [row.run for row in rows] == [0] * 50 + [1] * 50
    assert len(errors(rows)) >= 93 and errors(rows).max() < 1e-9


def test_no_step_is_taken_from_before_the_first_command():
    rows = rows_of(drive(first_command=15_000), SPEC.model_copy(update={"stop": {"u": -1.0}}))
    assert {(*row.action, row.is_commanded) for row in rows[:150]} == {(-1, False)}
    assert len(errors(rows)) == 49


def test_a_command_times_out_but_a_setpoint_holds():
    keys = {"state": ["x", "y"], "setpoint": ["x"], "period": 0.1, "command_timeout": 0.3}
    spec = Signals(**keys, action=["u", "setpoint_x"], stop={"u": -1})
    samples = [Sample(EPOCH + ms * MS, 0, {"x": 0, "y": 0}) for ms in range(0, 800, 50)]
    samples += [Sample(EPOCH + ms * MS, 0, {"u": 2, "setpoint_x": 5}) for ms in (0, 100, 600)]
    actions = np.array([row.action for row in rows_of(samples, spec)])
    assert actions.T.tolist() == [[2, 2, 2, 2, -1, -1, 2, 2], [5] * 8]


def test_angles_and_quaternions_go_the_short_way_round():
    spec = Signals(state=[*"awxyz"], angles=["a"], quaternions=[[*"wxyz"]], period=0.1)
    samples = [
        Sample(EPOCH + 200 * MS * count, 0, {"a": 3 * sign, "w": sign, **dict.fromkeys("xyz", 0)})
        for count, sign in enumerate([1, -1])
    ]
    assert np.abs(rows_of(samples, spec)[1].state) == pytest.approx([np.pi, 1, 0, 0, 0])


@pytest.fixture
def clock(monkeypatch):
    """Real time, in seconds."""
    seconds = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: seconds[0])
    return seconds


def test_the_latest_readings_wrap_hold_and_go_stale(clock):
    readings = Readings(Signals(state=["a", "v"], action=["u"], angles=["a"], period=0.1))
    for stamp in (49_900, 50_000):
        readings.add(Sample(EPOCH, stamp * MS, {"a": 4.0}))
    assert readings.stale_state() == "v" and readings.resampler.latest() is None
    readings.add(Sample(EPOCH, 50_010 * MS, {"v": 2.0}))
    first = readings.observation(readings.resampler.latest())
    assert (first.stamp, first.applied.tolist()) == (50 * 10**9, [0])
    assert first.state == pytest.approx([4 - 2 * np.pi, 2]) and not readings.stale_state()
    clock[0] += 0.35
    readings.add(Sample(EPOCH, 50_350 * MS, {"a": 0.0}))
    assert readings.stale_state() == "v"
    readings.add(Sample(EPOCH, 7000 * MS, {"a": 0.0, "v": 1e20, "u": 3.0}))  # a bag that loops
    latest = readings.resampler.latest()
    assert (latest.run, latest.action.tolist()) == (1, [3])
    with pytest.raises(InputError, match="v is 1e"):
        readings.observation(latest)


def test_a_dropout_is_not_taken_for_the_sensors_rate(clock):
    readings = Readings(Signals(state=["x"], period=0.1))
    for times, later, stale in (((0.0, 0.1, 0.2, 1.1), 1.5, "x"), ((1.6, 2.1), 2.55, None)):
        for clock[0] in times:
            readings.add(Sample(int(1e9 * clock[0]), 0, {"x": 0.0}))
        clock[0] = later
        assert readings.stale_state() == stale


@pytest.mark.parametrize("speed", [0.25, 1, 4])
def test_staleness_is_judged_on_the_robots_clock(clock, speed):
    readings = Readings(Signals(state=["x"], period=0.1))
    for ms in range(0, 10_001, 20):
        clock[0] = ms / 1000 / speed
        readings.add(Sample(EPOCH + int(1e9 * clock[0]), ms * MS, {"x": 0.0}))
    for seconds, stale in ((10.28, None), (10.32, "x")):
        clock[0] = seconds / speed
        assert readings.stale_state() == stale


def test_any_stamps_give_rows_that_rise_within_each_run(rng):
    spec = Signals(state=["x", "y"], action=["u"], period=0.1, command_timeout=0.4)
    arrivals = EPOCH + np.cumsum(rng.choice([0, 5, 20, 2000], 5000, p=[0.2, 0.4, 0.39, 0.01])) * MS
    ages = rng.choice([0, 30, 300, -700, 5000, 10**12], 5000, p=[0.7, 0.26, *[0.01] * 4]) * MS
    samples = [
        Sample(arrival, arrival - age, {name: rng.normal()})
        for arrival, age, name in zip(arrivals.tolist(), ages.tolist(), cycle("xyu"), strict=False)
    ]
    steps = [(a, b) for a, b in pairwise(rows_of(samples, spec)) if a.run == b.run]
    assert len(steps) > 200 and all(a.stamp < b.stamp for a, b in steps)
    assert all(abs(b.stamp - a.stamp - 100 * MS) <= 10 * MS for a, b in steps if b.follows)


def test_a_period_that_nanoseconds_cannot_count_is_refused():
    with pytest.raises(InputError, match="period: is 1e-12"):
        Resampler(Signals(state=["x"], period=1e-12))
