# For ros_gz_bridge: the clock, and the PosePublisher of each model that moves.
- ros_topic_name: /clock
  gz_topic_name: /clock
  ros_type_name: rosgraph_msgs/msg/Clock
  gz_type_name: gz.msgs.Clock
  direction: GZ_TO_ROS

- ros_topic_name: /ground_truth
  gz_topic_name: /model/rover/pose
  ros_type_name: tf2_msgs/msg/TFMessage
  gz_type_name: gz.msgs.Pose_V
  direction: GZ_TO_ROS
  publisher_queue: 1000
  subscriber_queue: 1000

- ros_topic_name: /ground_truth
  gz_topic_name: /model/cart/pose
  ros_type_name: tf2_msgs/msg/TFMessage
  gz_type_name: gz.msgs.Pose_V
  direction: GZ_TO_ROS
  publisher_queue: 1000
  subscriber_queue: 1000

# Before gz-sim 8.12, a reset of the world moves the poses to these topics.
- ros_topic_name: /ground_truth
  gz_topic_name: /world/yard/model/rover/pose
  ros_type_name: tf2_msgs/msg/TFMessage
  gz_type_name: gz.msgs.Pose_V
  direction: GZ_TO_ROS
  publisher_queue: 1000
  subscriber_queue: 1000

- ros_topic_name: /ground_truth
  gz_topic_name: /world/yard/model/cart/pose
  ros_type_name: tf2_msgs/msg/TFMessage
  gz_type_name: gz.msgs.Pose_V
  direction: GZ_TO_ROS
  publisher_queue: 1000
  subscriber_queue: 1000
