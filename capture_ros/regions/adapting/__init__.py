"""Refitting the model while the robot runs, and calibrating it on steps that it has not seen."""
