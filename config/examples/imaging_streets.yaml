# Streets as an imaging radar sees them. A model trained on these clouds works on measured ones:
# see docs/explanation/transfer.md.
#
#   radar-sim dataset config/examples/imaging_streets.yaml -o streets
dataset: {sequences: 150, frames: 1, outputs: [points, labels]}

objects:
  - name: street
    road:
      length: 120
      lanes: {choice: [2, 4]}
      curvature: {choice: [0, {normal: [0, 0.003]}, {normal: [0, 0.008]}]}
      left_side: &roadside
        kind: {choice: [urban, suburban, rural, industrial, motorway], weights: [1, 2, 2, 2, 1]}
        density: {uniform: [0.6, 1.5]}
        occupancy: {choice: [0, 0.2, 0.7], weights: [3, 2, 1]}
        forecourts: 0.02
        verge: {uniform: [0.5, 5]}
        bushes: {uniform: [20, 120]}
        fittings_db: {uniform: [0, 4]}
      right_side: *roadside
      junctions:
        choice:
          - []
          - - s: {uniform: [25, 70]}
              side: {choice: [left, right, both]}
              angle_deg: {uniform: [70, 110]}
              traffic_lights: true
      traffic: {density: {uniform: [2, 14]}, speed: {uniform: [4, 15]}, queues: 0.05}
      seed: {integer: [0, 1000000]}

  - name: ego
    asset: car
    lane: {road: street, lane: -1, s: 10, offset: {normal: [0, 0.2]}}
    speed: {choice: [0, {uniform: [1, 12]}, {uniform: [12, 20]}], weights: [1, 6, 2]}

  - name: near
    count: {integer: [0, 3]}
    asset: {choice: [hatchback, saloon, estate, suv, van, truck], weights: [6, 4, 4, 4, 2, 1]}
    lane: {road: street, lane: {choice: [-1, 1]}, s: {uniform: [17, 45]}, offset: {normal: [0, 0.3]}}
    speed: {choice: [0, {uniform: [1, 14]}]}

radars:
  - name: front
    parent: ego
    position: [2.3, 0, 0.7]
    # In a turn, a radar on the bumper also moves sideways.
    rpy_deg: [0, 0, {normal: [0, 2.5]}]
    # It stands for the Astyx 6455 HiRes. The array and the front end are guesses.
    sensor:
      waveform:
        start_frequency: 76.5e9
        slope: 27.76e12
        sample_rate: 20.0e6
        samples: 1440
        chirps: 128
        chirp_interval: 93.0e-6
        frame_rate: 13
      antennas:
        tx: [[0, 0, 0], [0, 0.01548, 0]]
        rx: [[0, 0, 0], [0, 0.001935, 0], [0, 0.00387, 0], [0, 0.005805, 0],
             [0, 0.00774, 0], [0, 0.009675, 0], [0, 0.01161, 0], [0, 0.013545, 0]]
        pattern: {gain_dbi: 14, beamwidth_deg: [130, 10]}
      frontend: {noise_figure_db: 13, gain_error_db: 0.3, phase_error_deg: 3}
      # `radar-sim calibrate` fitted the power, the levels and the steps to unlabelled clouds.
      tx_power_dbm: 7.5
      processing:
        range_window: blackman
        cfar: {method: fixed}
        peak_grouping: false
        targets_per_cell: 1
        level_offset_db: [[6.2, 11.9], [15, 24.1], [28, 31.4], [47, 36.8], [90, 39.8]]
        min_level_db: 45
        steps: {range: 0.075, velocity: 0.0812, position: 0.01, level_db: 0.5}
        field_of_view: {range: [2.3, 102], azimuth_deg: [-62, 62]}
        max_detections: 40000
