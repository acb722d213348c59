# A Crazyflie under discrete LQR, from any attitude. Velocities are in the world's frame, and rates
# in the body's.
state: [x, y, z, qw, qx, qy, qz, vx, vy, vz, wx, wy, wz]
quaternions: [[qw, qx, qy, qz]]
period: 0.01
rollout: capture_ros.robots.spatial_quadrotor.system:rollout
success: capture_ros.robots.spatial_quadrotor.system:succeeded
failure: capture_ros.robots.spatial_quadrotor.system:failed
starts:
  x: [-1.8, 1.8]
  y: [-1.8, 1.8]
  z: [0.1, 3]
  vx: [-3, 3]
  vy: [-3, 3]
  vz: [-3, 3]
  wx: [-24, 24]
  wy: [-24, 24]
  wz: [-24, 24]
budget: 9000
