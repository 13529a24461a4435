"""The exception for invalid input, and the conversion of exceptions to a command's exit status."""

import errno
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STORAGE_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT)
_PATH_ERRORS = (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG)
_REGISTRY_BUILDER = os.path.join('mmengine', 'registry', 'build_functions.py')


class InputError(ValueError):
    """Invalid data, weights or settings. The message names the parameter or file, and how to correct it."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Exit with a message and no traceback on Ctrl-C, or on an error that the user can correct."""
    try:
        yield
    except InputError as error:
        # A dataloader prepends its worker's traceback to the message.
        sys.exit(f'error: {str(error).rpartition(f"{type(error).__name__}: ")[2].strip()}')
    except KeyboardInterrupt:
        print('Interrupted. Run the command again to continue (train: with --resume).', file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # the reader of stdout, such as `head`, has exited
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes stdout again on exit
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:  # from the files that MMEngine writes itself
        if error.errno in _STORAGE_FULL_ERRORS:
            sys.exit(f'error: {error}. Free disk space, and run the command again (train: with --resume).')
        if error.errno in _PATH_ERRORS and error.filename:
            sys.exit(f'error: {error}')
        raise
    except (KeyError, TypeError) as error:
        if _is_config_error(error):
            sys.exit(f'error: invalid config: {error.args[0].partition(". Please check")[0]}')
        raise


def _is_config_error(error: KeyError | TypeError) -> bool:
    """Return whether MMEngine raised ``error`` for an unknown ``type``, or an unknown or missing config key."""
    frames = traceback.extract_tb(error.__traceback__)
    if frames[-1].filename.endswith(_REGISTRY_BUILDER):
        return True
    # A constructor that forwards **kwargs to its base class adds frames below MMEngine's.
    caller = next(frame for frame in reversed(frames) if frame.name != '__init__')
    return 'unexpected keyword argument' in str(error) and 'mmengine' in Path(caller.filename).parts
