# A marble on a board that two motors tilt. Metres, radians and seconds, in the board's frame.
# A positive tilt_x lowers the board's +x side; the actions are the tilts' commanded rates.
state: [x, vx, y, vy, tilt_x, tilt_y]
action: [motor_x, motor_y]
period: 0.08

configuration: [x, y]
model: capture_ros.robots.labyrinth.model:MarbleModel
space: {maze: mazes/medium.yaml, tolerance: 1.0e-4}
regions: {particles: 8, k: 4, steps: 4}

plant: capture_ros.robots.labyrinth.plant:LabyrinthPlant
exploration: 60000
mission: capture_ros.robots.labyrinth.mission:LabyrinthMission
view: capture_ros.robots.labyrinth.view:LabyrinthView
