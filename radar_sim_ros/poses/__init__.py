"""From timed poses to `FrameRequest`s. Nothing here knows a message type."""
