"""The entry point. It imports little until Ctrl-C is in hand. Commands load their work only when they run."""

import io
import os
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor

from wiggleroom._cli.interrupt import Interruption

FAILURE = 1
USER_MISTAKE = 2
INTERRUPTED = 130
CLOSED_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status. Without `arguments`, it also takes over the signals."""
    interruption = Interruption() if arguments is None else None
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        if interruption is not None and interruption.number:
            interruption.end()


def _run(arguments: Sequence[str] | None) -> int:
    from cyclopts import App, CycloptsError, UnusedCliTokensError

    from wiggleroom import __version__
    from wiggleroom._cli.compare import compare
    from wiggleroom._cli.predict import predict
    from wiggleroom._cli.subsets import subsets
    from wiggleroom._cli.vc import app as vc
    from wiggleroom._core.options import MissingExtra

    app = App(
        name="wiggleroom",
        help="How complex a model really is, how well it will generalize, and which one to pick.",
        version=__version__,
    )
    for command in (compare, predict, subsets, vc):
        app.command(command)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        chosen, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        chosen(*bound.args, **bound.kwargs)
        print(end="", flush=True)
    except BrokenPipeError:
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # Python flushes once more as it exits.
        return CLOSED_PIPE
    except UnusedCliTokensError as error:
        extra = " ".join(error.unused_tokens or ())
        return _complain(
            f"Unexpected {extra!r}. Each value needs its flag, and quotes if it has spaces.", USER_MISTAKE
        )
    except (CycloptsError, MissingExtra, OSError, ValueError) as error:
        return _complain(str(error), USER_MISTAKE)
    except BrokenExecutor as error:
        return _complain(str(error), FAILURE)
    except MemoryError:
        return _complain("Out of memory. Try fewer --jobs, --models or rows.", FAILURE)
    return 0


def _complain(message: str, status: int) -> int:
    from wiggleroom._report.console import plain

    print(f"wiggleroom: {plain(' '.join(message.splitlines()))}", file=sys.stderr)
    return status
