# The peg demo's nodes and their parameters. docs/reference.md describes them.
/**:
  ros__parameters:
    task: peg

/**/plant:
  ros__parameters:
    frame: map

/**/predictor:
  ros__parameters:
    frame: map

/**/region_server:
  ros__parameters:
    frame: map

/**/planner:
  ros__parameters:
    samples: 128
    horizon: 6
    temperature: 0.2
    noise: 0.35
    discount: 0.8
    pace: 0.01
    patience: 0.5
    margin: 0.002
    weights:
      progress: 1000.0
      aim: 3.0
      force: 8.0
      effort: 8.0
      capture: 0.1
      one-step: 0.1
      global: 0.98
      uncalibrated: 0.1
      margin: 0.1
