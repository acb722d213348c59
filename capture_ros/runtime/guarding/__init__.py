"""How the guard finds a quick setpoint to ask about. Nothing here makes one safe."""
