"""Why an utterance cannot be used, and what every job does about it: name it, and go on."""

from collections.abc import Sequence

from htkio import HTKError
from htkio.errors import warn

MOST_TEES = 100
"""In a row. Arcs lead past every one of them, so work grows with the square of a run."""

EMPTY = "its transcription is empty"
NO_PATH = "no path through its transcription's models fits its frames"
TOO_MANY_TEES = f"its transcription has more than {MOST_TEES} tee models in a row"
TOO_WIDE = (
    "its best path lies too far off to be found within the limit on work; "
    "mend its transcription, or cut it into shorter parts"
)
_NAMED_IN_AN_ERROR = 10


class UnalignableError(HTKError):
    """The cause alone. A job over many utterances catches this, and goes on."""

    def __init__(self, cause: str) -> None:
        super().__init__(7324, cause)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (str(self),)


def too_short(frames: int, shortest: float) -> str:
    return f"its transcription needs at least {shortest:.0f} frames, and it has {frames}"


def does_not_fit(frames: Sequence[int], limit: float) -> str:
    return (
        f"its transcription does not fit frames {frames[0]} to {frames[1]}, "
        f"and its best path lies outside the beam of {limit:g}"
    )


def report_left_out(failures: Sequence[tuple[str, str]], used: int, code: int = 7324) -> None:
    """Name each (utterance, cause). A job that could use no utterance is an error."""
    lines = [f"\n    {name}: {cause}" for name, cause in failures]
    if lines and not used:
        listed = "".join(lines[:_NAMED_IN_AN_ERROR])
        raise HTKError(code, f"no utterance could be aligned:{listed}")
    if lines:
        warn(f"left out {len(lines)} of {len(lines) + used} utterances:{''.join(lines)}")
