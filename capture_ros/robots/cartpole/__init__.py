"""A cartpole under LQR."""
