"""Certifying the rate at which whole missions fail."""
