# The nodes on your own wheeled robot, whose launch files give them no other defaults.
/**/shield:
  ros__parameters:
    task: ""

/**/planner:
  ros__parameters:
    task: ""
