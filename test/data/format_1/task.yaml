# The task of a fitted file in format version 1. Nothing in this folder may ever change.
state: [x, v]
action: [push]
period: 0.1
configuration: [x]
model: cart.py:step
space: {bounds: {x: [0, .inf]}}
