"""The topics that give poses: their keys, and an adapter for each message type."""
