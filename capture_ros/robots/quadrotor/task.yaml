# A 0.6 kg quadrotor under LQR, with saturating motors and a noisy sensor. z is up. Velocities are
# in the world's frame, and rates in the body's. The action is the controller's setpoint.
state: [x, y, z, vx, vy, vz, roll, pitch, yaw, p, q, r]
action: [goal_x, goal_y, goal_z]
period: 0.05
plant: capture_ros.robots.quadrotor.plant:QuadrotorPlant
view: capture_ros.robots.quadrotor.view:QuadrotorView

# Rollouts, criteria and starts are relative to the setpoint.
rollout: capture_ros.robots.quadrotor.plant:rollout
success: capture_ros.robots.quadrotor.criteria:succeeded
failure: capture_ros.robots.quadrotor.criteria:failed
start_shape: ellipsoid
starts:
  x: [-4, 4]
  y: [-4, 4]
  z: [-2.5, 2.5]
  vx: [-4, 4]
  vy: [-4, 4]
  vz: [-2.5, 2.5]
  roll: [-1, 1]
  pitch: [-1, 1]
  yaw: [-0.5, 0.5]
  p: [-6, 6]
  q: [-6, 6]
  r: [-2, 2]
budget: 1000

horizon: 3.0
noise: {x: 0.005, y: 0.005, z: 0.005, vx: 0.02, vy: 0.02, vz: 0.02, roll: 0.005, pitch: 0.005, yaw: 0.005, p: 0.02, q: 0.02, r: 0.02}
setpoint: [x, y, z]
position: [x, y, z]
radius: 0.16
limits: {roll: [-1.1, 1.1], pitch: [-1.1, 1.1]}
obstacles:
  - {name: floor, half_space: [0, 0, -1, 0]}
