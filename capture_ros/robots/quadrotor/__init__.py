"""A PyBullet quadrotor that flies through waypoints among obstacles."""
