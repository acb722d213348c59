state: [speed, current]
action: [volts]
period: 0.1
configuration: [speed]
model: motor.py:model
controls: {volts: [-1, 1]}
costs: {goal: {at: {speed: 1}, weight: 20}}
ceilings: {current: {at: 3, alpha: 0.05}}
