"""The quadrotor of the trajectory-bands paper, under unsaturated LQR."""
