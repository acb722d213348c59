# A torque-limited pendulum under a linear controller. theta is 0 upright.
state: [theta, omega]
angles: [theta]
period: 0.01
rollout: capture_ros.robots.pendulum.system:rollout
success: capture_ros.robots.pendulum.system:succeeded
failure: capture_ros.robots.pendulum.system:failed
starts:
  theta: [-3.141592653589793, 3.141592653589793]
  omega: [-6.283185307179586, 6.283185307179586]
budget: 65
