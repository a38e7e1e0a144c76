# A local costmap for the obstacles that radar_tracker publishes. Merge it into your Nav2 parameters.
# The radar has a layer of its own, so that it never clears what another sensor has marked.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.25
      rolling_window: true
      width: 16
      height: 16
      resolution: 0.05
      update_frequency: 10.0
      publish_frequency: 2.0
      plugins: [radar_layer, inflation_layer]
      radar_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        max_obstacle_height: 2.0
        observation_sources: obstacles still view
        obstacles:
          topic: /radar/front/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          observation_persistence: 0.0
          obstacle_max_range: 6.0
          min_obstacle_height: 0.0
          max_obstacle_height: 2.0
        # An echo fades for many frames at a time. What stands still can be kept without a trail.
        still:
          topic: /radar/front/obstacles/still
          data_type: PointCloud2
          marking: true
          clearing: false
          observation_persistence: 3.0
          obstacle_max_range: 6.0
          min_obstacle_height: 0.0
          max_obstacle_height: 2.0
        # A radar has too few points to clear along their rays, so each update clears its whole view.
        # Marks within raytrace_min_range stay, since a low obstacle there is under the beam.
        view:
          topic: /radar/front/view
          data_type: PointCloud2
          marking: false
          clearing: true
          raytrace_min_range: 0.5
          raytrace_max_range: 8.0
          min_obstacle_height: 0.0
          max_obstacle_height: 2.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.55
        cost_scaling_factor: 3.0
