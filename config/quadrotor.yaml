# The quadrotor demo's nodes and their parameters. docs/reference.md describes them.
/**:
  ros__parameters:
    task: quadrotor

/**/plant:
  ros__parameters:
    frame: map

/**/roa_verifier:
  ros__parameters:
    axes: x, vx

/**/trajectory_checker:
  ros__parameters:
    alpha: 0.01

/**/navigator:
  ros__parameters:
    method: guarded
    tolerance: 0.25
