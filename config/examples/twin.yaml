# A digital twin of one measured frame: 000012 of the sequence 2019_04_30_mlms001 in the University
# of Washington's raw-ADC automotive data set (DOI 10.21227/xm40-jx59). docs/explanation/fidelity.md
# lists what was fitted. The frame is at 5 s, and the time of each first waypoint sets the phase of
# the gait.
duration: 5.01

objects:
  - name: pedestrian
    asset: pedestrian
    waypoints: [[4.12, 2.56, -1.17], [6, 4.45, -1.66]]
  - name: cyclist
    asset: cyclist
    waypoints: [[4.06, 1.55, 2.05], [5.87, 4.88, 1.32]]
  - name: car
    asset: car
    size: [4.45, 1.8, 1.65]
    waypoints: [[4, 26.08, 3.94], [6, 12.69, 5.58]]

  # Placed by eye from the frame's photograph. The road runs 7 degrees to the right.
  - {name: road, asset: ground}
  - {name: verge, asset: ground, size: [60, 20, 0], position: [25, -14.9, 0.03], rpy_deg: [0, 0, -7], material: vegetation}
  - {name: kerb, asset: box, class: scenery, size: [60, 0.2, 0.15], position: [25, 6.2, 0.075], rpy_deg: [0, 0, -7], material: concrete}
  - {name: hedge, asset: box, class: scenery, size: [20, 1.5, 0.6], position: [14, 11, 0.3], rpy_deg: [0, 0, -7], material: vegetation}
  - {name: near_tree, asset: tree, size: [4, 4, 7.5], position: [15.8, 11.8, 0]}
  - {name: far_tree, asset: tree, size: [4, 4, 7.5], position: [25, 10.5, 0]}
  - {name: grandstand, asset: building, size: [40, 12, 8], position: [28, 23, 0], rpy_deg: [0, 0, -7]}

radars:
  - name: front
    position: [0, 0, 0.895]
    time_offset: 5
    sensor:
      preset: awr1843
      waveform: {frame_rate: 30}
      tx_power_dbm: 7   # 5 dB under the data sheet, for the board's losses
      frontend: {leakage: {isolation_db: 27.6}}
