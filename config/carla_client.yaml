# Four corner radars on CARLA's ego vehicle, whose origin is on the road under its middle.
# Traffic and the town come from radar_carla_client, so no object is listed here.
world_frame: map
pacing: lockstep

inputs:
  - {topic: /carla/ego_vehicle/odometry, type: nav_msgs/Odometry, twist: body}
  - {topic: /carla/actors, type: radar_sim_ros/SceneObjects, complete: true}
  - {topic: /carla/markers/static, type: visualization_msgs/MarkerArray}
  # The boxes include the map's signs, lights and poles.
  - {topic: /carla/map, type: std_msgs/String, objects: false}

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
