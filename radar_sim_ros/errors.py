"""The one exception and the one warning that users are meant to see."""


class UserError(Exception):
    """A mistake that the user can correct. The message names the cause, and needs no traceback."""


class SceneWarning(UserWarning):
    """The scene can be simulated, but is probably not what was meant."""
