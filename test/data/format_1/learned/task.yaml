state: [x, v]
action: [push]
period: 0.1
configuration: [x]
topics:
  /joints: {x: 'position[cart]', v: 'velocity[0]'}
  /push: {push: linear.x}
