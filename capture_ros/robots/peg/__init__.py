"""A Franka Panda that inserts a round peg into a hole with 0.1 mm of clearance."""
