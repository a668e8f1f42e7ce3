"""The one kind of error that is shown to a user as it stands, without a traceback."""


class WardwatchError(Exception):
    """Something the user can put right. The text names the cause and, where it can, the fix."""
