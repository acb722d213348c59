"""Four models, in our planner and in its peers: jitted JAX, and pytorch_mppi."""
