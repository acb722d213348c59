"""What the verifier and the bands share: a black box's trajectories, and small networks."""
