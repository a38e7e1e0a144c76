# gazebo_braking.yaml for the player, which drives the car from cmd_vel. At its first speed the car
# would hit the walker after 3 s.
duration: 9.0
pacing: lockstep

objects:
  - {name: street, mesh: gazebo_braking.sdf, exclude: [car, walker]}
  - {name: car, asset: car, velocity: [6, 0, 0]}
  - {name: walker, asset: pedestrian, position: [20.5, -4.2, 0], rpy_deg: [0, 0, 90], velocity: [0, 1.4, 0]}

radars:
  - {name: front, sensor: awr1843, parent: car, position: [2.3, 0, 0.5]}

solver:
  fov_deg: [140, 40]
