"""A planar Crazyflie under a policy from reinforcement learning."""
