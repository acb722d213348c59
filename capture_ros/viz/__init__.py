"""Shapes to draw, and the pictures, plots and markers that are made of them."""
