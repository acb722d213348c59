"""The parts of the shield: the robot's recent motion, the check of a stop, and the alarm."""
