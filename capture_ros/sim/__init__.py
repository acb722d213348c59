"""Simulators, behind the same port as a real robot."""
