"""The exceptions that commands report without a traceback."""


class InputError(ValueError):
    """An invalid argument, job or file. The message names the value and what is accepted."""


class InsufficientDataError(InputError):
    """The input is valid, but its data do not allow the requested fit or figure."""


class RunInterrupted(Exception):
    """Suspends the current task, for a stop or a checkpoint. Tasks that are already written remain valid."""


class DeviceError(OSError):
    """An accelerator reported an error, or computed a wrong result."""


class OutputLostError(OSError):
    """The results of a run are not at its output path."""
