"""Small closed loops that are none of the built-in ones. The motor's limit is in limit.txt."""

from pathlib import Path

import numpy as np


def servo(starts, goal=0.0, damping=4.0, limit=np.inf, steps=60, shake=0.0):
    states, rng = [starts], np.random.default_rng()
    for _ in range(steps):
        x, v = states[-1].T
        push = np.clip(-4 * (x - goal) - damping * v, -limit, limit)
        push += shake * rng.normal(size=len(x))
        states.append(np.column_stack([x + 0.05 * v + 0.00125 * push, v + 0.05 * push]))
    return np.stack(states, 1)


def cart(starts, **more):
    limit = float(Path(__file__).with_name("limit.txt").read_text())
    return servo(starts, limit=limit, steps=120, **more)


def shaken_cart(starts):
    """It never repeats itself."""
    return cart(starts, shake=0.1)


def swinging(starts):
    return servo(starts, damping=1.0)


def until(criterion, runs):
    return [run[: met.argmax() + 1] if (met := criterion(run)).any() else run for run in runs]


def cart_until_off_track(starts):
    return until(off_track, cart(starts))


def swinging_until_home(starts):
    return until(home, swinging(starts))


def swinging_frozen_at_home(starts):
    runs = swinging_until_home(starts)
    return [np.pad(run, ((0, 61 - len(run)), (0, 0)), "edge") for run in runs]


def slow_until_home(starts):
    """Within a horizon of half a second, only the runs that begin at home get there."""
    return [run[:1] if home(run)[0] else run for run in servo(starts, damping=30.0)]


def turntable(starts):
    decay = np.exp(-0.05 * np.arange(61))
    angle = starts[:, :1] + starts[:, 1:] * (1 - decay)
    return np.stack([(angle + np.pi) % (2 * np.pi) - np.pi, starts[:, 1:] * decay], 2)


def parked(states):
    return np.linalg.norm(states, axis=1) < 0.1


def home(states):
    return np.abs(states[:, 0]) < 0.1


def off_track(states):
    return np.abs(states[:, 0]) > 1


def far_off_track(states):
    return np.abs(states[:, 0]) > 1.4


def on_buffer(states):
    return np.abs(states[:, 0]) > 0.97


def in_pit(states):
    return np.hypot(states[:, 0] - 0.5, states[:, 1] + 0.4) < 0.1
