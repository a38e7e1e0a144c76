# RadarHD's radar, wheeled through generated offices and corridors.
dataset: {sequences: 30, frames: 4, outputs: [adc], test_share: 0}
solver: {rays: 4000, max_range: 12}

objects:
  - name: room
    weights: [3, 1]
    choice:
      - room:
          kind: office
          size: [{uniform: [7, 12]}, {uniform: [4.5, 7]}, {uniform: [2.6, 3.2]}]
          density: {uniform: [1, 2.5]}
          path_width: 1.5
          seed: {integer: [0, 1000000]}
      - room:
          kind: corridor
          size: [{uniform: [8, 16]}, {uniform: [2, 3.5]}, {uniform: [2.6, 3.2]}]
          density: {uniform: [0.5, 2]}
          seed: {integer: [0, 1000000]}

radars:
  - name: front
    # The chirp is that of RadarHD's create_dataset/radarhd_config.xml. An image uses one chirp of
    # each of the two transmitters.
    sensor:
      preset: awr1843
      waveform:
        start_frequency: 77.38e9
        slope: 63.343e12
        sample_rate: 9.121e6
        samples: 512
        chirps: 1
        chirp_interval: 73.14e-6
        frame_rate: 0.25
      # The measured echoes fall off less towards the sides than with the preset, at 66 degrees.
      antennas: {pattern: {gain_dbi: 10, beamwidth_deg: [100, 30]}}
      # From `python -m validation.indoor.channels`.
      frontend:
        channel_gain_db: [-1.7, -1.4, -1.2, 0.6, 0.1, 0.6, 0.8, 2.2]
        channel_phase_deg: [6, 3, -12, -15, 14, 13, -4, -4]
    # The height is not in RadarHD's source.
    position: [-2.5, {uniform: [-0.35, 0.35]}, {uniform: [0.6, 1.1]}]
    rpy_deg: [0, 0, {normal: [0, 15]}]
    velocity: [0.3, 0, 0]
    angular_velocity: [0, 0, {normal: [0, 0.05]}]
