"""Entry points. They import a command only once it is chosen, because start-up time matters."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from htkadapt import __version__

COMMANDS = {
    "recognise": "recognise, cluster, adapt and recognise again",
    "track": "cluster segments, and estimate a transform for each cluster",
    "diarize": "find who speaks when in whole recordings",
    "fom": "score clusterings by the MLLR figure of merit",
    "sweep": "score the thesis's whole grid of clusterings",
    "identify": "run the speaker identification experiment",
    "distances": "write the distances between segments",
    "cluster": "cluster segments by one of the papers' methods",
    "score": "compare an RTTM file with a reference",
    "accumulate": "save segments' statistics, for use with --stats",
    "regtree": "build a regression tree",
    "inspect": "say what HTK files hold, or check a set of them",
    "demo": "run recognise on a small synthetic show",
}
HTK_TOOLS = {
    "HERest": "re-estimate or adapt models, with HTK's flags",
    "HCompV": "find global or speakers' means and variances, likewise",
    "HCopy": "code audio and convert features, likewise",
    "HVite": "align or recognise words, likewise",
    "HResults": "count recognition errors, likewise",
}

_INTERRUPTED, _BROKEN_PIPE, _WRITE_FAILED, _NO_MEMORY = 130, 141, 5011, 5105
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def _usage() -> str:
    lines = (f"  {name:<12}{summary}" for name, summary in {**COMMANDS, **HTK_TOOLS}.items())
    return "\n".join(
        [
            "usage: htkadapt COMMAND [ARGUMENTS]\n",
            "HTK-compatible speaker adaptation and clustering.\n",
            *lines,
            "\nRun `htkadapt COMMAND --help` for a command's arguments.",
        ]
    )


def _run_command(name: str, arguments: Sequence[str]) -> None:
    if name in HTK_TOOLS:
        import_module(f"htkadapt.htk.{name.lower()}").run(arguments)
        return
    from argparse import ArgumentParser

    command = import_module(f"htkadapt.commands.{name}")
    parser = ArgumentParser(f"htkadapt {name}", description=command.__doc__, allow_abbrev=False)
    command.configure(parser)
    command.run(parser.parse_args(arguments))


def _fail(name: str, code: int, message: str) -> int:
    if name not in HTK_TOOLS:
        print(f"htkadapt {name}: error: {message}", file=sys.stderr)
        return 1
    print(
        f"  ERROR [+{code}]  {message}\n FATAL ERROR - Terminating program {name}", file=sys.stderr
    )
    return code % 256 or 1


def _warning_printer(name: str) -> Callable[..., None]:
    """Prints each warning, or each topic's first, once."""
    said: set[str] = set()

    def show(warning: Warning | str, *_: object) -> None:
        topic = getattr(warning, "topic", None)
        if (key := topic or str(warning)) not in said:
            said.add(key)
            others = "; this is not repeated for other files" if topic else ""
            print(f"{name}: warning: {warning}{others}", file=sys.stderr)

    return show


def main(arguments: Sequence[str], may_hand_over: bool = False) -> int:
    """Run `htkadapt ARGUMENTS`, and return the exit status.

    With `may_hand_over`, a tool of HTK's that can do what we cannot replaces this process.
    """
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help", "--version"):
        print(f"htkadapt {__version__}" if name == "--version" else _usage())
        return 0
    if name not in COMMANDS and name not in HTK_TOOLS:
        print(f"htkadapt: there is no command {name}\n\n{_usage()}", file=sys.stderr)
        return 2

    from htkio.errors import HTKError, HTKWarning, UnsupportedError

    with warnings.catch_warnings():
        warnings.simplefilter("always", HTKWarning)
        warnings.showwarning = _warning_printer(name)
        try:
            _run_command(name, arguments[1:])
            sys.stdout.flush()
        except HTKError as problem:
            if may_hand_over and name in HTK_TOOLS and isinstance(problem, UnsupportedError):
                from htkadapt.htk.handover import hand_over

                hand_over(name, arguments[1:], str(problem))
            return _fail(name, problem.code, str(problem))
        except MemoryError:
            return _fail(name, _NO_MEMORY, "there is not enough memory for this job")
        except RuntimeError as problem:
            if type(problem).__name__ != "OutOfMemoryError":  # PyTorch's, which may not be loaded
                raise
            return _fail(name, _NO_MEMORY, "the GPU has not enough memory; use --device cpu")
        except BrokenPipeError:
            return _BROKEN_PIPE
        except OSError as problem:
            target = problem.filename or "the output"
            return _fail(name, _WRITE_FAILED, f"cannot write {target}: {problem.strerror}")
    return 0


def _keep_freed_memory() -> None:
    """By default glibc hands each large array back to the system, and faults it in again."""
    if sys.platform == "linux":
        import ctypes

        tune = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
        tune(_MMAP_THRESHOLD, 16 << 20)
        tune(_TRIM_THRESHOLD, 64 << 20)


def run(*command: str) -> NoReturn:
    status: int | None = None
    # Registered first, this runs last, and spares the interpreter taking every module apart.
    atexit.register(lambda: status is None or os._exit(status))
    # Our own threads fill the processors; BLAS's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _keep_freed_memory()
    # Leaving by an exception removes any half-written drafts. nohup's choice stands.
    for name in "SIGTERM", "SIGHUP":
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    sys.setswitchinterval(2e-4)  # a thread whose kernel has ended should soon start the next
    gc.set_threshold(500_000)  # a model is many small objects, none of them garbage
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    sys.stdout.reconfigure(write_through=False)  # type: ignore[union-attr]  # see hand_over
    try:
        status = main([*command, *sys.argv[1:]], may_hand_over=True)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        status = _BROKEN_PIPE
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would try again
    sys.exit(status)


def run_herest() -> NoReturn:
    run("HERest")


def run_hcompv() -> NoReturn:
    run("HCompV")


def run_hcopy() -> NoReturn:
    run("HCopy")


def run_hvite() -> NoReturn:
    run("HVite")


def run_hresults() -> NoReturn:
    run("HResults")
