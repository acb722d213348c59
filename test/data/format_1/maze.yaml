# The goal is just behind a wall from the start. One wall is slanted.
size: [0.12, 0.09]
ball_radius: 0.006
hole_radius: 0.0075
wall_thickness: 0.005
walls: [[0.0, 0.045, 0.07, 0.045], [0.09, 0.09, 0.12, 0.07]]
holes: [[0.108, 0.012], [0.05, 0.082]]
start: [0.015, 0.055]
goal: [0.015, 0.035]
