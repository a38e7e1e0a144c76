name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.ros }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        ros: [humble, jazzy]
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    container:
      image: ros:${{ matrix.ros }}-ros-base
      # The ROS tests make their own user, network, mount and PID namespaces, and mount /proc in
      # them. Docker's default seccomp and AppArmor profiles and its masked /proc forbid that.
      options: --privileged
    defaults:
      run:
        shell: bash
    env:
      DEBIAN_FRONTEND: noninteractive
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the ROS dependencies
        run: |
          apt-get update
          apt-get install -y --no-install-recommends iproute2 "ros-$ROS_DISTRO-rmw-cyclonedds-cpp"
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths . --ignore-src -y
      - name: Check that the ROS tests can run, as they would otherwise skip
        run: |
          python3 -c '
          import sys
          sys.path.insert(0, "test")
          from ros.installation import obstacle
          sys.exit(obstacle())'
      - run: .ci/run
