# The labyrinth demo's nodes and their parameters. docs/ros.md describes them.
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
    horizon: 20
    temperature: 0.35
    noise: 0.45
    discount: 0.88
    pace: 0.022
    patience: 3.0
    margin: 0.008
    weights:
      progress: 100.0
      speed: 750.0
      effort: 1.0
      failure: 10.0
      capture: 15.0
      one-step: 15.0
      global: 15.0
      uncalibrated: 15.0
      margin: 15.0
