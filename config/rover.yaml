# The rover demo's nodes and their parameters. docs/reference.md describes them.
# Nothing here is tuned for a robot: all that differs is in its log.
/**:
  ros__parameters:
    task: rover-nimble

/**/rover:
  ros__parameters:
    frame: map

/**/shield:
  ros__parameters:
    sensors: scan

/**/planner:
  ros__parameters:
    sensors: scan
