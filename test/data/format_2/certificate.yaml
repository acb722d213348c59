# Written by capture certify. A node that runs anything else says that it is not certified.
# Certified on hardware: the task, behind the shield, fails in at most 5% of missions, with 95%
# confidence (0 of 80 failed).
/**/shield:
  ros__parameters:
    alpha: 0.05
    clearance: 0.01
    timeout: 0.5
    start_margin: 0.015
    adapt: true
    sensors: ''
    min_height: 0.05
    max_height: 2.0
    occupied: 50
    input_timeout: 0.5
    release: 2.0
    fitted: base/regions.npz
/**:
  ros__parameters:
    certificate: |
      failure: 0.05
      confidence: 0.95
      anytime: true
      trials:
      - episodes: 80
        failures: 0
        timeouts: 0
        confidence: 0.95
        failed_seeds: []
      chosen: 0
      version: 1
      source: hardware
      mission: the task, behind the shield
      knob: ''
      tested:
        task: 5d0c414c7b41fa0f5b2f4693ecf7a53f670b6bf4723f37b1a3c4ebf97bb8b57f
        release: 0.1.0+b6e60711ab4c
        calibrations:
          regions: 4c4609c10457e73195032093d31b618abd42a4292d4f52019648042c276dac39
        settings:
          shield:
            alpha: 0.05
            clearance: 0.01
            timeout: 0.5
            start_margin: 0.015
            adapt: true
            sensors: ''
            min_height: 0.05
            max_height: 2.0
            occupied: 50
            input_timeout: 0.5
            release: 2.0
