"""The quadrotor benchmark's vehicles, and the capped setpoint that rivals the guard."""
