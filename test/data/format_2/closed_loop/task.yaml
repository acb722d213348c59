# A closed loop that is known only by its rollouts.
state: [x, v]
period: 0.05
rollout: cart.py:rollout
starts: {x: [-1, 1], v: [-2, 2]}

# For the region of attraction:
success: cart.py:parked
failure: cart.py:off_track
budget: 200

# For trajectory bands:
horizon: 3.0
limits: {x: [-1, 1]}
