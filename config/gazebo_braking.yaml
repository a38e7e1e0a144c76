# A pedestrian crosses in front of a car. Gazebo moves a box and a cylinder, and the radar sees a car
# and a walking figure in their places.
world_frame: street
pacing: lockstep

inputs:
  - {topic: /ground_truth, type: tf2_msgs/TFMessage}

objects:
  - {name: site, mesh: gazebo_braking.sdf, exclude: [car, walker]}
  - {name: car, asset: car, frame: car}
  - {name: walker, asset: pedestrian, frame: walker}

radars:
  - {name: front, sensor: awr1843, parent: car, position: [2.3, 0, 0.5]}

solver:
  fov_deg: [140, 40]
