"""Three robots' steps, written as a user would. `array_models.py` has the same for the peers."""

# ruff: noqa: ANN001, ANN202

from math import atan, cos, sin, tan

from capture_ros.regions import Parameter, compiled

GRAVITY = 9.81
UNICYCLE_PERIOD = 0.05
FAST_PERIOD = 0.025

# A car of a tenth of full size, in SI units.
MASS = 3.5
INERTIA = 0.05
FRONT = 0.16  # from the centre of mass to each axle
REAR = 0.17
STIFFNESS = 4.0  # B and C of the tyre's curve
SHAPE = 1.4
CRAWL = 1.5  # the speed below which its tyres do not slip

# A quadrotor's thrust and torques are given as accelerations.
COUPLING = 0.8  # (Iz - Ix) / Ix, with Ix = Iy
DAMPING = 2.0


@compiled(noise=2, parameters={"lag": Parameter(0.3, 0.05, 1.0)})
def unicycle(state, action, noise, lag):
    """The next `state` of a base whose speed follows its `action` by a `lag`, with `noise`."""
    x, y, heading, speed = state
    dt = UNICYCLE_PERIOD
    speed = speed + dt * (action[0] - speed) / lag + 0.02 * noise[0]
    heading = heading + dt * (action[1] + 0.1 * noise[1])
    return x + dt * speed * cos(heading), y + dt * speed * sin(heading), heading, speed


@compiled(noise=3, parameters={"grip": Parameter(0.9, 0.5, 1.1)})
def bicycle(state, action, noise, grip):
    """The next `state` of a car whose tyres have so much `grip`, under an `action` and `noise`."""
    x, y, heading, forward, sideways, turn = state
    throttle, steer = action
    dt = FAST_PERIOD
    push = throttle - 0.2 * forward + 0.4 * noise[0]
    if forward < CRAWL:
        forward += dt * push
        turn = forward * tan(steer) / (FRONT + REAR)
        sideways = REAR * turn
    else:
        peak = grip * MASS * GRAVITY / 2
        front_slip = steer - atan((sideways + FRONT * turn) / forward)
        rear_slip = -atan((sideways - REAR * turn) / forward)
        front = peak * sin(SHAPE * atan(STIFFNESS * front_slip)) + 0.5 * noise[1]
        rear = peak * sin(SHAPE * atan(STIFFNESS * rear_slip)) + 0.5 * noise[2]
        forward, sideways, turn = (
            forward + dt * (push - front * sin(steer) / MASS + sideways * turn),
            sideways + dt * ((front * cos(steer) + rear) / MASS - forward * turn),
            turn + dt * (FRONT * front * cos(steer) - REAR * rear) / INERTIA,
        )
    heading += dt * turn
    x += dt * (forward * cos(heading) - sideways * sin(heading))
    y += dt * (forward * sin(heading) + sideways * cos(heading))
    return x, y, heading, forward, sideways, turn


@compiled(noise=4, parameters={"drag": Parameter(0.3, 0.0, 1.0)})
def quadrotor(state, action, noise, drag):
    """The next `state` of a quadrotor with `drag`, under an `action` and `noise`."""
    x, y, z, roll, pitch, yaw, vx, vy, vz, p, q, r = state
    dt = FAST_PERIOD
    thrust = action[0] + 0.5 * noise[0]
    p, q, r = (
        p + dt * (action[1] - COUPLING * q * r - DAMPING * p + noise[1]),
        q + dt * (action[2] + COUPLING * p * r - DAMPING * q + noise[2]),
        r + dt * (action[3] - DAMPING * r + 0.5 * noise[3]),
    )
    lean = cos(roll) * sin(pitch)
    vx += dt * (thrust * (lean * cos(yaw) + sin(roll) * sin(yaw)) - drag * vx)
    vy += dt * (thrust * (lean * sin(yaw) - sin(roll) * cos(yaw)) - drag * vy)
    vz += dt * (thrust * cos(roll) * cos(pitch) - GRAVITY - drag * vz)
    yaw_rate = (q * sin(roll) + r * cos(roll)) / cos(pitch)
    roll, pitch, yaw = (
        roll + dt * (p + yaw_rate * sin(pitch)),
        pitch + dt * (q * cos(roll) - r * sin(roll)),
        yaw + dt * yaw_rate,
    )
    return x + dt * vx, y + dt * vy, z + dt * vz, roll, pitch, yaw, vx, vy, vz, p, q, r
