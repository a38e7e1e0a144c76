cmake_minimum_required(VERSION 3.16)
project(radar_sim_ros)

# Else --symlink-install warns about each link in the Python package. It must precede ament_cmake.
install(CODE "cmake_policy(SET CMP0009 NEW)")

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES geometry_msgs std_msgs)

# ament_python_install_package would collide with the generated package of the same name, so ours
# is laid over that one. Its two links out of the folder are replaced by what they lead to.
ament_get_python_install_dir(python_dir)
set(package_dir ${python_dir}/${PROJECT_NAME})
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${package_dir}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE
  PATTERN "config" EXCLUDE PATTERN "definitions" EXCLUDE)
install(DIRECTORY config DESTINATION ${package_dir})
install(DIRECTORY msg/ DESTINATION ${package_dir}/messages/definitions)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)

foreach(MODULE node.node cosim.player tracker.tracker carla.carla_client)
  string(REGEX REPLACE ".*\\." "radar_" program ${MODULE})
  configure_file(resource/executable.in bin/${program} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${program} DESTINATION lib/${PROJECT_NAME})
endforeach()
foreach(example nearest_target emergency_brake)
  install(PROGRAMS examples/${example}.py DESTINATION lib/${PROJECT_NAME} RENAME ${example})
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
