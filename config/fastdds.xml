<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment, 512 KiB, is smaller than one cube, so fragments
     overwrite each other. The segment is the publisher's: subscribers need no profile.
     The node shrinks it to half of what is free in /dev/shm.
     This is Fast DDS 2's spelling. For version 3 the node writes heartbeat_period below. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>radar_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>268435456</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>radar_udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="radar" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>radar_shared_memory</transport_id>
        <transport_id>radar_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <!-- A lost fragment is asked for again after a heartbeat, and those are 3 s apart by default. -->
  <publisher profile_name="radar_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>20000000</nanosec>
      </heartbeatPeriod>
    </times>
  </publisher>
</profiles>
