import asyncio

import numpy as np
import pytest

from benchmarks._flights import twin
from benchmarks._flights.cases import VEHICLES
from capture_ros.bands import Band
from capture_ros.errors import InputError
from capture_ros.robots.quadrotor.rig import Rig
from capture_ros.runtime import Observation
from capture_ros.runtime.guard import Guard
from capture_ros.runtime.settings import NavigatorSettings
from capture_ros.tasks import load_task
from capture_ros.world import Obstacle, World

TIMES = 0.1 * np.arange(41)
OPEN = World()
ROUTE = [[3.0, 0.0], [3.0, 3.0], [0.5, 3.0]]
KEYS = {
    "state": ["vx", "vy", "x", "y"],
    "action": ["goal_x", "goal_y"],
    "setpoint": ["x", "y"],
    "position": ["x", "y"],
    "period": 0.1,
    "limits": {"vx": [-2, 2], "vy": [-2, 2]},
}


def motion(state, setpoint):
    """A critically damped cart's."""
    error, t = state[2:] - setpoint, TIMES[:, None]
    slope, decay = state[:2] + 2 * error, np.exp(-2 * t)
    errors = (error + slope * t) * decay
    return np.hstack([slope * decay - 2 * errors, setpoint + errors])


class Cart:
    """With exact servers, of which the checker counts its calls."""

    def __init__(self, tolerance, width=lambda error: 0.01, succeeds=lambda error: True, **keys):
        self.width, self.succeeds = width, succeeds
        self.checks = 0
        settings = NavigatorSettings(task="", tolerance=tolerance)
        self.guard = Guard(load_task(KEYS | keys).black_box, self.verify, self.check, settings)

    async def verify(self, error):
        return self.succeeds(error)

    async def check(self, state, setpoint, world):
        self.checks += 1
        path = motion(state, setpoint)
        if np.abs(path[:, :2]).max() > 2 or (world and world.distance(path[:, 2:]).min() <= 0):
            return None
        tube = np.full((len(path) - 1, 4), self.width(state[2:] - setpoint))
        return Band(TIMES, path, path, path, tube)

    def drive(self, radius=0.2, world=OPEN, steps=300, heeds=1):
        """Its states, choices and remaining waypoints. It `heeds` one choice in so many."""
        states, choices, left = [np.zeros(4)], [], np.array(ROUTE)
        setpoint = np.zeros(2)
        while len(left) and len(choices) < steps:
            now = Observation(len(choices) * 10**8, states[-1], setpoint, 0, waypoints=left)
            choices.append(asyncio.run(self.guard.choose(now._replace(world=world))))
            setpoint = setpoint if len(choices) % heeds else choices[-1].setpoint
            states.append(motion(states[-1], setpoint)[1])
            left = left[int(np.linalg.norm(states[-1][2:] - left[0]) <= radius) :]
        return np.array(states), choices, left


def test_a_tolerance_makes_another_robot_quicker_with_few_checks():
    post = World(Obstacle(sphere=(3.7, 0.1, 0.4)))  # just past the first waypoint
    plain, quick = Cart(0), Cart(0.2)
    slow_states, _, _ = plain.drive(world=post)
    states, choices, left = quick.drive(world=post)
    assert not len(left) and len(states) < 0.8 * len(slow_states)
    assert quick.checks < 1.5 * len(choices)
    assert post.distance(states[:, 2:]).min() > 0 and np.abs(states[:, :2]).max() <= 2
    assert np.linalg.norm(choices[-1].setpoint - ROUTE[-1]) < 0.2, "it ends at the last waypoint"


@pytest.mark.parametrize(
    "servers",
    [
        {"succeeds": lambda error: np.linalg.norm(error[2:]) < 1},
        {"width": lambda error: 0.01 if np.linalg.norm(error) < 1 else 0.15},
    ],
)
def test_no_move_is_taken_that_the_verifier_doubts_or_whose_tube_is_wide(servers):
    states, choices, left = Cart(0.2, **servers).drive()
    errors = states[:-1, 2:] - [choice.setpoint for choice in choices]
    assert not len(left) and 0.8 < np.linalg.norm(errors, axis=1).max() < 1


def test_a_robot_that_wants_less_than_the_tolerance_still_arrives():
    assert not len(Cart(0.3).drive(radius=0.01, steps=500)[2])


def test_commands_that_come_too_late_cost_no_more_checks():
    cart = Cart(0.2)
    _, choices, left = cart.drive(heeds=15)
    assert not len(left) and cart.checks < 1.5 * len(choices)


def test_the_guard_waits_before_a_wall():
    wall = World(Obstacle(box=(1.5, -50, 2, 50)))
    states, _, left = Cart(0.2).drive(world=wall, steps=150)
    assert len(left) == 3 and 1 < states[:, 2].max() < 1.5


def test_a_tolerance_is_refused_for_an_angle():
    with pytest.raises(InputError, match="tolerance: .* y is an angle"):
        Cart(0.2, angles=["y"])


def test_the_guard_asks_again_when_the_world_changes_under_a_repeated_state():
    cart = Cart(0)
    now = Observation(0, np.zeros(4), np.zeros(2), waypoints=np.array([[1.0, 0.0]]))
    first = asyncio.run(cart.guard.choose(now))
    assert first.setpoint[0] == 1 and asyncio.run(cart.guard.choose(now)) is first
    assert cart.checks == 1
    around = World(Obstacle(sphere=(0, 0, 0.1)))
    blocked = asyncio.run(cart.guard.choose(now._replace(world=around)))
    assert not blocked.setpoint.any() and blocked.band is None


@pytest.mark.parametrize("name", VEHICLES)
def test_the_twin_on_which_caps_are_tuned_flies_as_the_plant_does(name):
    vehicle, state = VEHICLES[name], np.array([1.5, -1, 0.2, 0, 1, *np.zeros(7)])
    rig = Rig(state[None].copy(), np.zeros(12), np.random.default_rng(0), vehicle)
    build, thrusts = twin.Build.of(vehicle), rig.thrusts[0].copy()
    for _ in range(100):
        rig.tick(0)
        twin.tick(build, state, thrusts, np.zeros(3), np.zeros(12))
        assert state[:3] == pytest.approx(rig.states[0, :3], abs=0.005)
