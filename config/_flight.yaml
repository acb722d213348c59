# The nodes of a guarded mission of your own task file, which `capture certify` puts in place of `task`.
/**:
  ros__parameters:
    task: ""

/**/plant:
  ros__parameters:
    frame: map

/**/roa_verifier:
  ros__parameters:
    frame: map

/**/trajectory_checker:
  ros__parameters:
    alpha: 0.01

/**/navigator:
  ros__parameters:
    method: guarded
