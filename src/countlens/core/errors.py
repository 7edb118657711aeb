"""The two ways in which a job ends without a result and without being broken."""


class InputError(Exception):
    """Something the user can fix. The message names the place and the fix, and is shown alone."""


class NotApplicableError(Exception):
    """The analysis doesn't apply to these data. The job records the message as its result."""
