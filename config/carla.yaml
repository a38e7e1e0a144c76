# Four corner radars on the vehicle of carla_objects.json, whose origin is on the road under its
# middle. Traffic and the town come from the bridge, so no object is listed here.
world_frame: map
pacing: lockstep

inputs:
  # The bridge's twist is not in the body's axes, as that of other odometry is.
  - {topic: /carla/ego_vehicle/odometry, type: nav_msgs/Odometry, twist: carla}
  - {topic: /carla/objects, type: derived_object_msgs/ObjectArray}
  - {topic: /carla/markers/static, type: visualization_msgs/MarkerArray}
  # The boxes include the map's signs, lights and poles.
  - {topic: /carla/world_info, type: carla_msgs/CarlaWorldInfo, objects: false}

objects: []

radars:
  - name: front_left
    sensor: awr1843
    frame: ego_vehicle
    position: [2.2, 0.8, 0.55]
    rpy_deg: [0, 0, 45]
  - name: front_right
    sensor: awr1843
    frame: ego_vehicle
    position: [2.2, -0.8, 0.55]
    rpy_deg: [0, 0, -45]
  - name: rear_left
    sensor: awr1843
    frame: ego_vehicle
    position: [-2.2, 0.8, 0.55]
    rpy_deg: [0, 0, 135]
  - name: rear_right
    sensor: awr1843
    frame: ego_vehicle
    position: [-2.2, -0.8, 0.55]
    rpy_deg: [0, 0, -135]

solver:
  fov_deg: [120, 40]
