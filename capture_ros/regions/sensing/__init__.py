"""Estimating the state from a sensor that is noisy and late, and misses some states."""
