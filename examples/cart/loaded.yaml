# The cart of task.yaml, with a load that is known only to within 30%.
state: [x, v]
period: 0.05
rollout: cart.py:rollout  # is called as rollout(starts, mass=masses)
constants: {mass: [0.7, 1.3]}
starts: {x: [-1, 1], v: [-2, 2]}

success: cart.py:parked
failure: cart.py:off_track
budget: 300

horizon: 3.0
limits: {x: [-1, 1]}
