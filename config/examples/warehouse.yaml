# A robot drives from the loading area of a generated warehouse into an aisle, where a worker walks.
duration: 8.0

objects:
  - name: hall
    warehouse: {size: [40, 22, 7.5], aisle_width: 3, occupancy: 0.7, seed: 1}
  - {name: robot, asset: box, size: [0.9, 0.6, 0.35], position: [-15, 0, 0.2], velocity: [1.2, 0, 0]}
  - name: worker
    asset: pedestrian
    waypoints: [[0, -7, 0.9], [8, 3, 0.9]]

radars:
  - {name: front, sensor: iwr6843, parent: robot, position: [0.45, 0, 0.1]}
