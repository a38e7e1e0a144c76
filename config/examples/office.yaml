# A 60 GHz radar on a robot in a generated office. The furniture leaves the robot's path free,
# and keeps clear of the person. Change `seed` for another office, or `kind` for a living room.
duration: 8.0

objects:
  - name: office
    room: {kind: office, size: [12, 7, 2.8], seed: 1}
  - {name: robot, asset: cylinder, size: [0.4, 0.4, 0.5], class: unknown, position: [-5, 0, 0.25], velocity: [0.5, 0, 0]}
  - name: person
    asset: pedestrian
    waypoints: [[0, 0, 0.2], [5, 5, -0.2]]

radars:
  - {name: front, sensor: iwr6843, parent: robot, position: [0.2, 0, 0.2]}
