# A cartpole under discrete LQR. theta is 0 upright.
state: [x, vx, theta, omega]
angles: [theta]
period: 0.01
rollout: capture_ros.robots.cartpole.system:rollout
success: capture_ros.robots.cartpole.system:succeeded
failure: capture_ros.robots.cartpole.system:failed
starts:
  x: [-6, 6]
  vx: [-5, 5]
  theta: [-3.141592653589793, 3.141592653589793]
  omega: [-5, 5]
budget: 250
