# A planar Crazyflie under the policy that examples/train_planar_policy.py trains.
state: [x, vx, z, vz, pitch, pitch_rate]
angles: [pitch]
period: 0.01
rollout: capture_ros.robots.planar_quadrotor.system:rollout
success: capture_ros.robots.planar_quadrotor.system:succeeded
failure: capture_ros.robots.planar_quadrotor.system:failed
starts:
  x: [-1, 1]
  vx: [-1, 1]
  z: [0.1, 1.5]
  vz: [-1, 1]
  pitch: [-3.141592653589793, 3.141592653589793]
  pitch_rate: [-8, 8]
budget: 4500
