# The labyrinth of task.yaml through a camera, which is a period late and shows no velocity.
state: [x, vx, y, vy, tilt_x, tilt_y]
action: [motor_x, motor_y]
period: 0.08
sensor:
  noise: {x: 3.0e-4, y: 3.0e-4, tilt_x: 2.0e-3, tilt_y: 2.0e-3}
  latency: 0.08

configuration: [x, y]
model: capture_ros.robots.labyrinth.model:MarbleModel
space: {maze: mazes/medium.yaml, tolerance: 1.0e-4}
regions: {particles: 8, k: 4, steps: 4}

plant: capture_ros.robots.labyrinth.plant:LabyrinthPlant
exploration: 60000
mission: capture_ros.robots.labyrinth.mission:LabyrinthMission
view: capture_ros.robots.labyrinth.view:LabyrinthView
