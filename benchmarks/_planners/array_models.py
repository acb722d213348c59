"""The steps of `models.py` on whole arrays, for `xp`: NumPy, jax.numpy or torch.

Each takes `xp`, sequences of arrays for the state, the action and the noise, and its parameter.
What depends on the action alone is found before the rollout, by its entry in `PREPARED`.
"""

# ruff: noqa: ANN001, ANN202

from benchmarks._planners.models import (
    COUPLING,
    CRAWL,
    DAMPING,
    FAST_PERIOD,
    FRONT,
    GRAVITY,
    INERTIA,
    MASS,
    REAR,
    SHAPE,
    STIFFNESS,
    UNICYCLE_PERIOD,
)


def unicycle(xp, state, action, noise, lag):
    """As `models.unicycle`."""
    x, y, heading, speed = state
    dt = UNICYCLE_PERIOD
    speed = speed + (dt / lag) * (action[0] - speed) + 0.02 * noise[0]
    heading = heading + dt * action[1] + (0.1 * dt) * noise[1]
    move = dt * speed
    return x + move * xp.cos(heading), y + move * xp.sin(heading), heading, speed


def bicycle(xp, state, action, noise, grip):
    """As `models.bicycle`, with both branches found, and one kept."""
    x, y, heading, forward, sideways, turn = state
    throttle, steer, sin_steer, cos_steer, curvature = action
    dt = FAST_PERIOD
    pushed = (1 - 0.2 * dt) * forward + dt * throttle + (0.4 * dt) * noise[0]
    is_slow = forward < CRAWL
    peak = grip * MASS * GRAVITY / 2
    front_slip = steer - xp.atan((sideways + FRONT * turn) / forward)
    rear_slip = xp.atan((REAR * turn - sideways) / forward)
    front = peak * xp.sin(SHAPE * xp.atan(STIFFNESS * front_slip)) + 0.5 * noise[1]
    rear = peak * xp.sin(SHAPE * xp.atan(STIFFNESS * rear_slip)) + 0.5 * noise[2]
    across, rolling_turn, angle = front * cos_steer, pushed * curvature, dt * turn
    fast_forward = pushed - front * (dt / MASS * sin_steer) + sideways * angle
    fast_sideways = sideways + (dt / MASS) * (across + rear) - forward * angle
    fast_turn = turn + (dt * FRONT / INERTIA) * across - (dt * REAR / INERTIA) * rear
    forward = xp.where(is_slow, pushed, fast_forward)
    sideways = xp.where(is_slow, REAR * rolling_turn, fast_sideways)
    turn = xp.where(is_slow, rolling_turn, fast_turn)
    heading = heading + dt * turn
    cos, sin = xp.cos(heading), xp.sin(heading)
    x = x + dt * (forward * cos - sideways * sin)
    return x, y + dt * (forward * sin + sideways * cos), heading, forward, sideways, turn


def quadrotor(xp, state, action, noise, drag):
    """As `models.quadrotor`."""
    x, y, z, roll, pitch, yaw, vx, vy, vz, p, q, r = state
    dt = FAST_PERIOD
    kick = dt * action[0] + (0.5 * dt) * noise[0]
    kept, gyro = 1 - dt * DAMPING, (dt * COUPLING) * r
    p, q, r = (
        kept * p - gyro * q + dt * action[1] + dt * noise[1],
        kept * q + gyro * p + dt * action[2] + dt * noise[2],
        kept * r + dt * action[3] + (0.5 * dt) * noise[3],
    )
    sin_roll, sin_pitch, sin_yaw = xp.sin(roll), xp.sin(pitch), xp.sin(yaw)
    cos_roll, cos_pitch, cos_yaw = xp.cos(roll), xp.cos(pitch), xp.cos(yaw)
    lean, slowed = cos_roll * sin_pitch, 1 - dt * drag
    vx = slowed * vx + kick * (lean * cos_yaw + sin_roll * sin_yaw)
    vy = slowed * vy + kick * (lean * sin_yaw - sin_roll * cos_yaw)
    vz = slowed * vz + kick * cos_roll * cos_pitch - dt * GRAVITY
    yaw_rate = (q * sin_roll + r * cos_roll) / cos_pitch
    roll = roll + dt * (p + yaw_rate * sin_pitch)
    pitch = pitch + dt * (q * cos_roll - r * sin_roll)
    angles = roll, pitch, yaw + dt * yaw_rate
    return x + dt * vx, y + dt * vy, z + dt * vz, *angles, vx, vy, vz, p, q, r


def _steering(xp, action):
    throttle, steer = action
    sin, cos = xp.sin(steer), xp.cos(steer)
    return throttle, steer, sin, cos, sin / cos / (FRONT + REAR)


PREPARED = {bicycle: _steering}


def prepared(step, xp, action):
    """What a `step` takes for an `action`, which is a sequence of arrays of `xp`."""
    return PREPARED[step](xp, action) if step in PREPARED else tuple(action)
