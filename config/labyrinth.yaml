# The labyrinth demo's nodes and their parameters. docs/reference.md describes them.
/**:
  ros__parameters:
    task: labyrinth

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
    samples: 768
    horizon: 22
    temperature: 0.7
    noise: 0.29
    discount: 0.98
    pace: 0.028
    patience: 4.0
    margin: 0.0056
    weights:
      progress: 100.0
      speed: 500.0
      effort: 3.0
      impact: 700.0
      failure: 10.0
      capture: 26.0
      one-step: 14.7
      global: 16.3
      uncalibrated: 47.4
      margin: 8.93
