# Overtaking at 110 km/h. The guard rails mirror the cars ahead, which gives ghosts beyond the
# rails, whose points have `origin` 2.
duration: 5.0

objects:
  - {name: ego, asset: car, position: [20, 1.75, 0], velocity: [30, 0, 0]}
  - {name: lead, asset: car, position: [50, 1.75, 0], velocity: [33, 0, 0]}
  - {name: truck, asset: truck, position: [70, -1.75, 0], velocity: [23, 0, 0]}
  - {name: motorcycle, asset: motorcycle, position: [105, -1.75, 0], velocity: [27, 0, 0]}
  - name: highway
    road: {length: 350, lanes: 2, kerbs: none, guard_rails: both, signs: right}

radars:
  - {name: front, sensor: awr2944, parent: ego, position: [2.3, 0, 0.5]}
