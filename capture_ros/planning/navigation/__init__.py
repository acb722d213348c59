"""Driving a base to a goal: the map that it builds, the way through it, and MPPI along that."""
