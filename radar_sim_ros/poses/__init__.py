"""Turns timed poses into `FrameRequest`s. Nothing here knows a message type.

To find why a frame is waiting, start at `FrameScheduler.blocked_reason` in scheduler.py. A frame
waits for the clock or its trigger (frame_timing.py), for each input's first message
(input_status.py), and for poses (resolver.py). timeouts.py holds the limits of these waits.

buffer.py stores poses, in a `TimeCache` for each body or a `SteadyGroup` for many.
"""
