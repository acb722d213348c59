import time

import numpy as np
import pytest
from conftest import PUCK

from capture_ros.errors import InputError
from capture_ros.files.clocks import to_stamp
from capture_ros.files.signals import Signals
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.runtime import History, MpcController, Observation, Robot, Watchdog, run_episode
from capture_ros.sim import SimulatedRobot
from capture_ros.tasks import Outcome, load_task
from capture_ros.tasks.plant import Percept
from capture_ros.world import Obstacle, World

PERIOD = 0.02
EPOCH = 1_800_000_000 * 10**9
STOP = "stop"


def at(periods, run=0, x=0.0):
    return Observation(EPOCH + to_stamp(periods * PERIOD), np.array([x]), np.zeros(1), run)


class Bench(Robot):
    """A robot whose observation the test sets, and which lists what it is told."""

    spec = Signals(state=["x"], action=["u"], period=PERIOD)

    def __init__(self, later=(), is_free_running=False):
        self.now, self.later, self.told = at(0), iter(later), []
        self.is_free_running = is_free_running

    def observe(self):
        return self.now

    def command(self, action):
        self.told.append(action.item())

    def stop(self):
        self.told.append(STOP)

    def wait(self):
        self.now = next(self.later)


def test_a_history_holds_only_an_unbroken_run():
    history, lengths = History(PERIOD, 3), []
    jittered = [at(0), at(1.2), at(1.2), at(1.9), at(3.1), at(5), at(6), at(7, run=1), at(0, run=1)]
    for now in jittered:
        lengths.append((history.add(now), len(history)))
    assert [length for _, length in lengths] == [1, 2, 2, 3, 3, 1, 2, 1, 1]
    assert [is_new for is_new, _ in lengths].count(False) == 1
    history.add(at(1, run=1))
    assert [now.stamp for now in history] == [at(0).stamp, at(1).stamp]


@pytest.mark.parametrize(
    ("plan", "told"), [([[1.0], [2.0], [3.0]], [1, 2, STOP, STOP]), ([1.0], [1, STOP, STOP, STOP])]
)
def test_a_plan_stands_in_for_one_late_command_and_no_more(plan, told):
    watchdog = Watchdog(robot := Bench())
    assert watchdog.offer(robot.now, plan)
    for step in range(4):
        robot.now = at(step)
        watchdog.act()
    assert robot.told == told


def test_a_plan_that_is_stale_superseded_early_or_of_another_run_is_not_taken():
    watchdog = Watchdog(robot := Bench())
    robot.now = at(5)
    taken = [watchdog.offer(one, [9.0]) for one in (at(3), at(6), at(5, run=1))]
    assert taken == [False] * 3 and not watchdog.act()
    assert watchdog.offer(at(5), [1.0]) and not watchdog.offer(at(4), [[9.0], [9.0]])
    watchdog.act()
    robot.now = at(5, run=1)
    watchdog.act()
    assert robot.told == [STOP, 1, STOP]


def test_the_loop_stops_a_robot_that_it_cannot_see_and_when_it_leaves():
    robot = Bench([None, None, at(3), at(4)])
    outcome = run_episode(robot, lambda now: [1.0], stopped=lambda: len(robot.told) == 4)
    assert (outcome, robot.told) == (Outcome.RUNNING, [1, STOP, STOP, 1, STOP])


@pytest.mark.parametrize(
    "action", [[np.nan], [1.0, 2.0], np.ones((2, 2, 1)), np.ones((0, 1)), None]
)
def test_a_bad_action_is_an_error_and_a_stop(action):
    robot = Bench()
    with pytest.raises(InputError, match="controller's action"):
        run_episode(robot, lambda now: action)
    assert robot.told == [STOP]


def test_an_episode_that_has_ended_takes_no_step():
    robot = Bench()
    robot.now = at(9)._replace(outcome=Outcome.FAILURE)
    assert (run_episode(robot, lambda now: [1.0]), robot.told) == (Outcome.FAILURE, [])


def test_a_controller_that_raises_stops_the_robot():
    robot = Bench([at(1)])
    with pytest.raises(ZeroDivisionError):
        run_episode(robot, lambda now: [1 / (now.stamp == EPOCH)])
    assert robot.told == [1, STOP]


def test_a_controller_that_hangs_is_overruled_while_it_does():
    robot = Bench([at(1)._replace(outcome=Outcome.SUCCESS)], is_free_running=True)

    def hang(now):
        deadline = time.monotonic() + 30
        while not robot.told and time.monotonic() < deadline:
            time.sleep(PERIOD)
        return [1.0]

    assert run_episode(robot, hang) == Outcome.SUCCESS
    assert robot.told and set(robot.told) == {STOP}  # and its late action is not applied


def steer(puck, regions, sense, steps=60):
    """The true positions of a puck whose sensor reports `sense(true state, step)`."""
    robot = SimulatedRobot(puck)
    robot.plant.perceive = lambda: sense(robot.plant.state, robot.steps)
    robot.reset(3)
    planner = Planner(
        regions, puck.mission().problem, PlannerSettings(samples=64, temperature=0.005)
    )
    positions = []
    run_episode(
        robot,
        MpcController(planner),
        lambda now: positions.append(robot.true_state[:2]),
        lambda: len(positions) == steps,
    )
    return np.array(positions)


def test_the_planner_sees_the_measured_state_and_not_the_true_one(puck, puck_regions):
    def biased(state, step):
        return Percept((state - [0.2, 0, 0, 0]).clip([0, 0, -9, -9]), np.empty((0, 0)), ())

    honest = steer(puck, puck_regions, lambda state, step: None)
    fooled = steer(puck, puck_regions, biased)
    assert honest[-20:, 0].mean() == pytest.approx(0.7, abs=0.07)
    assert fooled[-20:, 0].mean() == pytest.approx(0.9, abs=0.07)


def test_the_planner_avoids_what_the_robot_sees_for_as_long_as_it_does(puck, puck_regions):
    def sense(state, step):
        on_the_goal = (Obstacle(sphere=(0.7, 0.3, 0.15)),)
        return Percept(state, np.empty((0, 0)), on_the_goal if step < 50 else ())

    gaps = np.linalg.norm(steer(puck, puck_regions, sense, 90) - [0.7, 0.3], axis=1)
    assert gaps[:50].min() > 0.15 > gaps[-10:].mean()


def test_an_obstacle_that_appears_between_two_states_is_planned_around(puck, puck_regions):
    planner = Planner(puck_regions, puck.mission().problem, PlannerSettings(samples=64))
    controller = MpcController(planner)
    now = Observation(0, np.array([0.3, 0.3, 0, 0]), np.zeros(2))
    plan = controller.plan(now)
    assert plan.safe and controller.plan(now) is plan
    assert controller.plan(now._replace(world=World(Obstacle(sphere=(0.3, 0.3, 0.1))))).blocked
    for _ in range(2):  # a repeat must not get the plan from before the error
        with pytest.raises(InputError, match="dimensions"):
            controller.plan(now._replace(world=World(Obstacle(sphere=(0, 0, 0, 1)))))


def test_an_episode_depends_on_its_seed_and_number_alone():
    def states(robot, episode):
        robot.reset(episode)
        seen = []
        run_episode(robot, lambda now: [1.0, 0.0], seen.append, lambda: len(seen) == 5)
        assert [now.step(0.05) for now in seen] == [1, 2, 3, 4, 5]
        return np.array([now.state for now in seen])

    used, fresh = SimulatedRobot(load_task(PUCK), 7), SimulatedRobot(load_task(PUCK), 7)
    assert not np.array_equal(states(used, 0), states(used, 1))
    assert np.array_equal(states(used, 1), states(fresh, 1))
