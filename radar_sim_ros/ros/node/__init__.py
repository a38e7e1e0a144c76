"""The running radar node: subscriptions, the frame queue and publishers."""
