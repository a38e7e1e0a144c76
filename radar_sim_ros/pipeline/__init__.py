"""From a `FrameRequest` to a `Frame`: the objects, the tracer and the stages after it."""
