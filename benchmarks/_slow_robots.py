"""Robots whose models are worth distilling, each with a plant that differs from its model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.files.logs import Log
from capture_ros.regions import Inputs, Located, Parameter, ParticleModel, Space, one_at_a_time
from capture_ros.regions.contraction import contracted
from capture_ros.tasks import Task, load_task
from capture_ros.tasks.collect import collect

EXAMPLES = Path(__file__).parents[1] / "examples"
_EPISODE = 40
_STEPS = 4
Robot = tuple[Task, Callable[[int, int], Log]]  # a task, and its log of so many steps from a seed
Step = Callable[[Array, Array, np.random.Generator], Array]


def _logger(plant: Step, starts: Any, actions: Any) -> Callable[[int, int], Log]:
    """Episodes from within the bounds `starts` (2, d), under held `actions` within (2, m)."""

    def log(steps: int, seed: int) -> Log:
        rng = np.random.default_rng(seed)
        count = steps // _EPISODE
        commands = rng.uniform(*actions, (_EPISODE // 5, count, len(actions[0]))).repeat(5, axis=0)
        states = [rng.uniform(*starts, (count, len(starts[0])))]
        for command in commands:
            states.append(plant(states[-1], command, rng))
        return Log.from_episodes(zip(np.stack(states, 1), commands.swapaxes(0, 1), strict=True))

    return log


def _task(state: str, action: str, configuration: int, **keys: Any) -> Task:
    names = state.split()
    common = {"state": names, "action": action.split(), "period": 0.05}
    regions = {"configuration": names[:configuration], "regions": {"steps": _STEPS}}
    return load_task(common | regions | keys)


def _of_file(name: str | Path) -> Robot:
    task = load_task(name)
    return task, lambda steps, seed: collect(task, steps, seed)


def puck() -> Robot:
    """NumPy, noisy, in a box."""
    return _of_file(EXAMPLES / "puck/task.yaml")


def arm() -> Robot:
    """MuJoCo, noisy, with MuJoCo's contacts."""
    return _of_file(EXAMPLES / "arm/task.yaml")


def marble() -> Robot:
    """A kernel with parameters and the previous action, in a maze."""
    return _of_file("labyrinth")


def peg() -> Robot:
    """A kernel with parameters, in a custom space of narrow clearances."""
    return _of_file("peg")


def kuka() -> Robot:
    """PyBullet, deterministic: seven joints under speed control, whose plant carries a load."""
    import pybullet_data

    from capture_ros.sim.bullet import World, pybullet

    joints = range(7)

    def simulator(load: float, noise: float) -> Step:
        world = World()
        world.reset(fixedTimeStep=0.01)
        world.setGravity(0, 0, -9.81)
        urdf = f"{pybullet_data.getDataPath()}/kuka_iiwa/model.urdf"
        body = world.loadURDF(urdf, useFixedBase=True)
        world.changeDynamics(body, 6, mass=0.3 + load)
        limits = [15, 80, 15, 40, 3, 3, 0.05]  # N m

        def step(state: Array, action: Array, rng: np.random.Generator) -> Array:
            for joint in joints:
                world.resetJointState(body, joint, state[joint], state[7 + joint])
            speeds = action + noise * rng.standard_normal(7)
            mode = pybullet.VELOCITY_CONTROL
            world.setJointMotorControlArray(
                body, joints, mode, targetVelocities=speeds, forces=limits
            )
            for _ in range(5):
                world.stepSimulation()
            return np.transpose([one[:2] for one in world.getJointStates(body, joints)]).ravel()

        return one_at_a_time(step)

    state = " ".join(f"{kind}{joint}" for kind in "qv" for joint in joints)
    task = _task(state, " ".join(f"u{joint}" for joint in joints), 7, model=simulator(0, 0))
    starts = np.outer([-1, 1], [0.8] * 7 + [0] * 7)
    return task, _logger(simulator(1.0, 0.05), starts, np.outer([-1, 1], [0.8] * 7))


def car() -> Robot:
    """Torch, noisy, with a pose: a bicycle whose tyres saturate. The plant has less grip."""
    import torch

    def bicycle(grip: float, noise: float) -> Any:
        def step(states: torch.Tensor, actions: torch.Tensor, rng: object) -> torch.Tensor:
            x, y, heading, forward, sideways, turn = states.T
            drive, steer = (actions + noise * torch.randn_like(actions) * torch.tensor([4, 1])).T
            for _ in range(5):
                speed = forward.clamp(min=0.5)
                front = grip * torch.tanh(4 * (steer - (sideways + 0.15 * turn) / speed))
                rear = grip * torch.tanh(-5 * (sideways - 0.15 * turn) / speed)
                x = x + 0.01 * (forward * heading.cos() - sideways * heading.sin())
                y = y + 0.01 * (forward * heading.sin() + sideways * heading.cos())
                heading = heading + 0.01 * turn
                forward = forward + 0.01 * (drive - 0.5 * forward + sideways * turn)
                sideways = sideways + 0.01 * (front + rear - forward * turn)
                turn = turn + 0.01 * 6 * (front - rear)
            return torch.stack([x, y, heading, forward, sideways, turn], dim=1)

        return step

    def plant(states: Array, actions: Array, rng: np.random.Generator) -> Array:
        torch.manual_seed(int(rng.integers(2**32)))
        return bicycle(2.7, 0.03)(torch.tensor(states), torch.tensor(actions), rng).numpy()

    keys = {"angles": ["heading"], "pose": ["x", "y", "heading"], "model": bicycle(3.0, 0.02)}
    starts = [[-20, -20, -np.pi, 1, 0, 0], [20, 20, np.pi, 4, 0, 0]]
    task = _task("x y heading forward sideways turn", "drive steer", 2, **keys)
    return task, _logger(plant, starts, [[0, -0.35], [3, 0.35]])


def _swing(states: Array, torques: Array, damping: float) -> Array:
    """A double pendulum of unit masses and lengths, whose angles are from straight down."""
    first, second, first_rate, second_rate = np.moveaxis(states, -1, 0)
    for _ in range(10):
        cos, sin = np.cos(first - second), np.sin(first - second)
        upper = torques - damping * first_rate - sin * second_rate**2 - 19.6 * np.sin(first)
        lower = sin * first_rate**2 - damping * second_rate - 9.8 * np.sin(second)
        first_rate = first_rate + 0.005 * (upper - cos * lower) / (2 - cos**2)
        second_rate = second_rate + 0.005 * (2 * lower - cos * upper) / (2 - cos**2)
        first, second = first + 0.005 * first_rate, second + 0.005 * second_rate
    return wrap(np.stack([first, second, first_rate, second_rate], -1), np.arange(4) < 2)


class _Pendulum(ParticleModel):
    uses_previous = True
    parameters = {"damping": Parameter(0.0, 0.0, 1.0), "late": Parameter(0.0, 0.0, 1.0)}  # noqa: RUF012

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        damping, late = (one.value for one in self.parameters.values())
        torques = np.concatenate([inputs.previous, inputs.actions[:, 0]])
        cloud = np.tile(inputs.starts.T, (count, 1, 1))
        clouds = []
        for step, torque in enumerate(late * torques[:-1] + (1 - late) * torques[1:]):
            cloud = contracted(cloud, step, window, np.arange(4) < 2)
            cloud = _swing(cloud, rng.normal(torque, 0.5, cloud.shape[:2]), damping)
            clouds.append(cloud.transpose(2, 0, 1))
        return np.array(clouds)


def pendulum() -> Robot:
    """A double pendulum with two parameters and the previous action, and all but exact."""

    def log(steps: int, seed: int) -> Log:
        earlier = [np.zeros(1)]

        def plant(states: Array, actions: Array, rng: np.random.Generator) -> Array:
            earlier.append(actions[:, 0])
            return _swing(states, rng.normal(0.4 * earlier[-2] + 0.6 * earlier[-1], 0.5), 0.3)

        return _logger(plant, np.outer([-1, 1], [np.pi, np.pi, 1, 1]), [[-5], [5]])(steps, seed)

    keys = {"angles": ["first", "second"], "model": _Pendulum()}
    return _task("first second first_rate second_rate", "torque", 2, **keys), log


class _Ring(Space):
    kinds = ("free", "wall")

    def locate(self, points: Array) -> Located:
        radii = np.hypot(*points.T)
        walls = np.where(radii < 0.35, 0.2, 0.5)
        gaps = 0.15 - np.abs(radii - 0.35)
        kinds = np.where(gaps < -1e-4, -1, gaps <= 1e-4)
        return Located(kinds, points * np.where(kinds > 0, walls / (radii + 1e-300), 1)[:, None])


def _slide(states: Array, pushes: Array) -> Array:
    velocities = states[:, 2:] + 0.05 * pushes
    free = states[:, :2] + 0.05 * velocities
    radii = np.hypot(*free.T)[:, None]
    inside = radii.clip(0.2, 0.5)
    outwards = (velocities * free).sum(axis=1, keepdims=True) * free / radii**2
    return np.hstack([free * inside / radii, velocities - (inside != radii) * outwards])


def ring() -> Robot:
    """NumPy, deterministic, between two round walls: a custom space that has only `locate`."""

    def plant(states: Array, actions: Array, rng: np.random.Generator) -> Array:
        return _slide(states, rng.normal(0.9 * actions - 0.3 * states[:, 2:], 0.5))

    keys = {"space": _Ring(), "model": lambda states, actions, rng: _slide(states, actions)}
    starts = [[0.21, -0.2, -0.5, -0.5], [0.45, 0.2, 0.5, 0.5]]
    return _task("x y vx vy", "fx fy", 2, **keys), _logger(plant, starts, [[-2, -2], [2, 2]])


ROBOTS = {one.__name__: one for one in (puck, arm, kuka, car, pendulum, ring, marble, peg)}
