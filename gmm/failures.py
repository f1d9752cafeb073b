"""Why an utterance cannot be used."""

from collections.abc import Sequence

from htkio import HTKError

MOST_TEES = 100
"""In a row. Arcs lead past every one of them, so work grows with the square of a run."""

EMPTY = "its transcription is empty"
NO_PATH = "no path through its transcription's models fits its frames"
TOO_MANY_TEES = f"its transcription has more than {MOST_TEES} tee models in a row"
TOO_WIDE = (
    "its best path lies too far off to be found within the limit on work; "
    "mend its transcription, or cut it into shorter parts"
)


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


def no_sentence(frames: int) -> str:
    return f"no path through the network fits its {frames} frames"
