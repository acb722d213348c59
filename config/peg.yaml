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
    samples: 256
    horizon: 3
    temperature: 0.0
    noise: 0.3
    discount: 0.8
    pace: 0.01
    patience: 0.5
    margin: 0.002
    weights:
      progress: 1000.0
      entry: 50.0
      landing: 15.0
      centring: 3000.0
      lean: 250.0
      pressing: 1.5
      ceiling: 4.0
      aim: 0.0
      force: 0.0
      effort: 1.0
      capture: 0.1
      one-step: 0.1
      global: 0.98
      uncalibrated: 0.1
      margin: 0.1
