"""Playing a turn from the recording where it lies, which the page only points to."""

import os
from urllib.parse import quote

from htkio import Segment
from tracking.reports.drawing import Markup

_PLAYABLE = ".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".opus", ".webm", ".mp4"

PLAYER = Markup("""<audio controls hidden></audio><p id="trouble"></p><script>
const player = document.querySelector("audio"), trouble = document.getElementById("trouble");
let current;
for (const turn of document.querySelectorAll("[data-sound]")) turn.onclick = () => {
  if (turn === current && !player.paused) return player.pause();
  current?.classList.remove("playing");
  (current = turn).classList.add("playing");
  trouble.textContent = "";
  player.hidden = false;
  player.src = turn.dataset.sound;
  player.play().catch(() => {});
};
player.onerror = () => trouble.textContent = `Cannot play ${player.src}. Has it been moved?`;
</script>""")


def sound_of(turn: Segment, folder: str) -> str:
    """Its address from a page in the folder, with its times; empty unless a browser can play it."""
    if turn.source is None or not turn.source.path.lower().endswith(_PLAYABLE):
        return ""
    path = os.path.relpath(os.path.realpath(turn.source.path), os.path.realpath(folder))
    times = f"#t={turn.start:.2f},{turn.end:.2f}" if turn.source.frames else ""
    return f"./{quote(os.fsencode(path))}{times}"
