"""The nodes that only a demo runs: the simulator, and what composes and records a stack."""
