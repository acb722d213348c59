# The nodes of a demo of your own task file, which `capture demo FILE` puts in place of `task`.
/**:
  ros__parameters:
    task: ""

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
    autostart: true
