"""A wheeled base in the plane: late commands, lagging wheels and limited grip.

The wheels follow the commands after a dead time, with a lag and limited rates. The body follows
the wheels, as fast as its grip allows. Velocities are forward, sideways and turn, in the robot's
frame. A batch's `state` (6, n) has the wheels' three, and then the body's.
"""

import math

import numpy as np

from capture_ros.arrays import Array, borrowing, clamp, inlined, kernel
from capture_ros.lanes import WIDTH, Lanes, any_lane, broadcast, load, store, where
from capture_ros.world.outline import rotated

# How a base steers: as it is told; by a wheel's angle; or like that, but told a turn rate.
DIRECT, BY_ANGLE, BY_RADIUS = range(3)

# Places in a model's parameters. Each pair is for driving, and then for turning.
DEAD_TIME = 0
DEADBAND = 1
TOP = 3
LAG = 5
SPEEDING_UP = 7
BRAKING = 9
SIDE_RATE = 11
BODY_LAG = 12
GRIP = 14
SIDE_GRIP = 16  # as a share of the forward grip
WHEEL_TOP = 17
WHEEL_RATE = 18
TRACK = 19  # a wheel's speed for a unit of turn
ROLLERS = 20  # and for a unit of sideways speed
PIVOT = 21  # how far behind its origin the base turns
TANGENT = 22  # the cubic term of the steering
UNDERSTEER = 23
CORRECTION = 24  # how much of a measured velocity's surprise the wheels share
SLIDE = 26  # the sideways speed that goes unmeasured, for a unit of speed times turn rate
BLEND = 27  # (2, 3): the weights of the velocities that the latest poses show
GAINS = 33  # (3, m): the velocity that each action asks for

# Rows of a path.
X, Y, HEADING, COS, SIN, SPEED = range(6)
TICK = 0.05  # seconds; the longest step of a calibrated rollout
_STILL = 1e-3  # m/s and rad/s together

Velocity = tuple[Lanes, Lanes, Lanes]
Shares = tuple[float, float, float, float]


@borrowing
def _for_each_wheel(model: Array, velocity: Velocity, limit: float) -> Velocity:
    """What is left of a `velocity`, once no wheel's share of it is over a `limit`."""
    ahead = velocity[0]
    left = velocity[1] * model[ROLLERS]
    turn = velocity[2] * model[TRACK]
    front_left = clamp(ahead - left - turn, limit)
    front_right = clamp(ahead + left + turn, limit)
    rear_left = clamp(ahead + left - turn, limit)
    rear_right = clamp(ahead - left + turn, limit)
    lost = left - (front_right - front_left + rear_left - rear_right) * 0.25
    return (
        (front_left + front_right + rear_left + rear_right) * 0.25,
        velocity[1] - lost * min(model[ROLLERS], 1 / model[ROLLERS]),
        (front_right - front_left - rear_left + rear_right) * (0.25 / model[TRACK]),
    )


@borrowing
def _asked(model: Array, steering: int, actions: Array, row: int, first: int) -> Velocity:
    """What the wheels aim for, under one `row` of the `actions` (A, m, n)."""
    size = actions.shape[1]
    ahead = left = turn = broadcast(0)
    for axis in range(size):
        action = load(actions, (row, axis, first))
        ahead += action * model[GAINS + axis]
        left += action * model[GAINS + size + axis]
        turn += action * model[GAINS + 2 * size + axis]
    if steering == BY_RADIUS:
        turn = turn * ahead / (ahead * ahead + 1e-6)
    ahead = clamp(ahead - clamp(ahead, model[DEADBAND]), model[TOP])
    left = clamp(left - clamp(left, model[DEADBAND]), model[TOP])
    turn = clamp(turn - clamp(turn, model[DEADBAND + 1]), model[TOP + 1])
    if steering == DIRECT:
        return _for_each_wheel(model, (ahead, left, turn), model[WHEEL_TOP])
    return ahead, left, turn


@borrowing
def _change(model: Array, part: int, gap: Lanes, value: Lanes, tick: float) -> Lanes:
    """How much of its `gap` a wheels' `value` closes in a `tick`. `part` is 1 for turning."""
    rate = where(gap * value < 0, model[BRAKING + part], model[SPEEDING_UP + part])
    return clamp(gap, rate * tick)


@borrowing
def _rolling(model: Array, steering: int, wheels: Velocity) -> Velocity:
    """The body's velocity if the `wheels` did not slip."""
    ahead, left, turn = wheels
    if steering != DIRECT:
        turn = ahead * turn * (1 + turn * turn * model[TANGENT])
    turn = turn / (1 + ahead * ahead * model[UNDERSTEER])
    return ahead, left + turn * model[PIVOT], turn


@inlined
def _small_turn(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and the sine of an `angle` of well under a radian."""
    square = angle * angle
    return 1 - square * (0.5 - square * (1 / 24)), angle * (1 - square * (1 / 6))


@borrowing
def _responses(model: Array, tick: float) -> Shares:
    """The share of its gap that each lag closes in a `tick`: the wheels', then the body's."""
    return (
        1 - math.exp(-tick / model[LAG]),
        1 - math.exp(-tick / model[LAG + 1]),
        1 - math.exp(-tick / model[BODY_LAG]),
        1 - math.exp(-tick / model[BODY_LAG + 1]),
    )


@borrowing
def _turn_wheels(
    model: Array, steering: int, wheels: Velocity, asked: Velocity, shares: Shares, tick: float
) -> Velocity:
    ahead, left, turn = wheels
    gaps = (asked[0] - ahead) * shares[0], (asked[1] - left) * shares[0]
    change = gaps[0], gaps[1], (asked[2] - turn) * shares[1]
    if steering == DIRECT:
        change = _for_each_wheel(model, change, model[WHEEL_RATE] * tick)
    return (
        ahead + _change(model, 0, change[0], ahead, tick),
        left + clamp(change[1], model[SIDE_RATE] * tick),
        turn + _change(model, 1, change[2], turn, tick),
    )


@borrowing
def _pull(model: Array, aim: Velocity, body: Velocity, shares: Shares, tick: float) -> Velocity:
    """How far the tyres pull the `body` to its `aim` in a `tick`. All three axes share the grip."""
    ahead, left, turn = body
    push = (aim[0] - ahead - left * turn * tick) * shares[2]
    side = (aim[1] - left + ahead * turn * tick) * shares[2]
    spin = (aim[2] - turn) * shares[3]
    across = side * (1 / model[SIDE_GRIP])
    around = spin * (model[GRIP] / model[GRIP + 1])
    need = math.sqrt(push * push + across * across + around * around) + 1e-9
    held = min(model[GRIP] * tick / need, 1)
    return push * held, side * held, spin * held


@kernel
def roll(
    model: Array,
    steering: int,
    state: Array,
    actions: Array,
    issued: Array,
    times: Array,
    longest_tick: float,
    path: Array,
) -> Array:
    """Move n bases from the first of some times through the rest.

    Args:
        model: The parameters.
        steering: How the base steers.
        state: (6, n) at the first time.
        actions: (A, m, n). Each is relative to the stop, and holds until the next.
        issued: (A,). When each was sent. The first has always held.
        times: (T + 1,). In seconds.
        longest_tick: Of the integration.
        path: (T + 1, 6, n). It is filled for each time, in the frame of the first pose.

    Returns:
        The state (6, n) at the last time.
    """
    last = np.empty_like(state)
    for first in range(0, state.shape[1], WIDTH):
        wheels = load(state, (0, first)), load(state, (1, first)), load(state, (2, first))
        ahead, left = load(state, (3, first)), load(state, (4, first))
        turn = load(state, (5, first))
        x = y = heading = sin = broadcast(0)
        cos = broadcast(1)
        row = 0
        asked = _asked(model, steering, actions, row, first)
        now = times[0]
        tick = 0.0
        shares = _responses(model, tick)
        for step, time in enumerate(times):
            while now < time - 1e-6:
                switch = issued[row + 1] + model[DEAD_TIME] if row + 1 < len(issued) else np.inf
                if switch < now + 1e-6:
                    row += 1
                    asked = _asked(model, steering, actions, row, first)
                    continue
                span = min(switch, time) - now
                now += span
                if switch == np.inf and _is_still(asked, wheels, (ahead, left, turn)):
                    continue
                ticks = math.ceil(span / longest_tick - 1e-3)
                if abs(span - ticks * tick) > 1e-7:
                    tick = span / max(ticks, 1)
                    shares = _responses(model, tick)
                for _ in range(ticks):
                    wheels = _turn_wheels(model, steering, wheels, asked, shares, tick)
                    aim = _rolling(model, steering, wheels)
                    push, side, spin = _pull(model, aim, (ahead, left, turn), shares, tick)
                    angle = (turn + spin * 0.5) * tick
                    turn_cos, turn_sin = _small_turn(angle)
                    cos, sin = rotated(cos, sin, turn_cos, turn_sin)
                    ahead, left = rotated(ahead, left, turn_cos, -turn_sin)
                    dx, dy = rotated(ahead + push * 0.5, left + side * 0.5, cos, sin)
                    x, y, heading = x + dx * tick, y + dy * tick, heading + angle
                    ahead, left, turn = ahead + push, left + side, turn + spin
            speed = math.sqrt(ahead * ahead + left * left)
            for index, value in enumerate((x, y, heading, cos, sin, speed)):
                store(path, (step, index, first), value)
        for index, value in enumerate((*wheels, ahead, left, turn)):
            store(last, (index, first), value)
    return last


@inlined
def _is_still(asked: Velocity, wheels: Velocity, body: Velocity) -> bool:
    total = broadcast(0)
    for axis in range(3):
        total += abs(asked[axis]) + abs(wheels[axis]) + abs(body[axis])
    return not any_lane(total > _STILL)


@kernel
def estimate_state(
    model: Array, steering: int, readings: Array, actions: Array, issued: Array, time: float
) -> Array:
    """The state (6, n) at a `time`, from the commands before it and what was measured.

    Args:
        model: As for `roll`.
        steering: Likewise.
        readings: (3, 3, n). The velocity by the states, and by the poses over two spans.
        actions: As for `roll`. The wheels are taken to have followed the first.
        issued: Likewise.
        time: In seconds.
    """
    samples = readings.shape[2]
    state = np.zeros((6, samples), np.float32)
    for first in range(0, samples, WIDTH):
        for axis, value in enumerate(_asked(model, steering, actions, 0, first)):
            store(state, (axis, first), value)
    times = np.array([issued[0] + model[DEAD_TIME], time])
    path = np.empty((2, 6, samples), np.float32)
    state = roll(model, steering, state, actions, issued, times, TICK, path)
    for first in range(0, samples, WIDTH):
        wheels = load(state, (0, first)), load(state, (1, first)), load(state, (2, first))
        for axis, expected in enumerate(_rolling(model, steering, wheels)):
            measured = stated = load(readings, (0, axis, first))
            for span in range(2):
                shown = load(readings, (span + 1, axis, first))
                measured += (shown - stated) * model[BLEND + 3 * span + axis]
            store(state, (3 + axis, first), measured)
            if axis == 0 or steering == DIRECT:
                share = model[CORRECTION + axis // 2]
                store(state, (axis, first), wheels[axis] + (measured - expected) * share)
        slide = load(state, (3, first)) * load(state, (5, first)) * model[SLIDE]
        store(state, (4, first), load(state, (4, first)) + slide)
    return state
