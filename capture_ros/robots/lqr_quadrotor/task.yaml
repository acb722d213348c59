# A 0.6 kg quadrotor under unsaturated LQR. Velocities and rates are in the body's frame, and the
# kinematics are simplified: x' = u, roll' = p, and so on.
state: [x, y, z, u, v, w, roll, pitch, yaw, p, q, r]
period: 0.01
horizon: 2.5
rollout: capture_ros.robots.lqr_quadrotor.system:rollout
start_shape: ellipsoid
starts:
  x: [-5, 5]
  y: [-5, 5]
  z: [-5, 5]
  u: [-3, 3]
  v: [-3, 3]
  w: [-3, 3]
  roll: [-0.7853981633974483, 0.7853981633974483]
  pitch: [-0.7853981633974483, 0.7853981633974483]
  yaw: [-0.7853981633974483, 0.7853981633974483]
  p: [-1.5707963267948966, 1.5707963267948966]
  q: [-1.5707963267948966, 1.5707963267948966]
  r: [-1.5707963267948966, 1.5707963267948966]

position: [x, y, z]
setpoint: [x, y, z]
radius: 0.16
limits: {roll: [-1, 1], pitch: [-1, 1]}
obstacles:
  - {name: pillar, box: [1.0, 1.0, -10, 1.5, 1.5, 10]}
  - {name: balloon, sphere: [-2, 0, 1, 0.5]}
  - {name: floor, half_space: [0, 0, -1, 4]}
