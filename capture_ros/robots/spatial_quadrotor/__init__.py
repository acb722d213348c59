"""A Crazyflie in space, under LQR."""
