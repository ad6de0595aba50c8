"""The one error that is the user's to mend."""


class ClcheckError(Exception):
    """The job cannot be done. The message names the cause; the command line exits with 2."""
