"""A torque-limited pendulum under a linear controller."""
