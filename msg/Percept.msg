# What a robot knows of itself and of its mission.
float64[] state       # as its sensor reports it
float64[] waypoints   # those that are left: waypoints x setpoint names
Obstacle[] obstacles
