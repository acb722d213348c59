"""Obstacles, and how far a robot is from them."""
