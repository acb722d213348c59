state: [x, v]
action: [a]
period: 0.1
configuration: [x]
model: cart.py:step
regions: {steps: 2}
sensor: {noise: {x: 0.01}, latency: 0.2}
topics:
  joints: {x: "position[cart]"}
  push: {a: twist.linear.x}
