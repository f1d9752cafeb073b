"""Item lists such as `{(a,b).state[2-4].mix[1]}`, which say what a base class holds."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache

from htkio.masks import wildcard
from htkio.models.sets import ModelSet
from htkio.strings import quote, unescape

_NAME = r""""(?:[^"\\]|\\.)*"|(?:[^\s.,(){}"\\]|\\.)+"""
_INDICES = r"\s*\[([\d\s,-]*)\]"
_ITEM = (
    rf"(?i)\s*(?:\(((?:\s*(?:{_NAME})\s*,?)+)\)|({_NAME}))\s*\.\s*state{_INDICES}"
    rf"(?:\s*\.\s*stream{_INDICES})?(?:\s*\.\s*mix(?:{_INDICES})?)?\s*(?:,|$)"
)


@lru_cache(maxsize=4096)
def _numbers(text: str | None, limit: int) -> list[int]:
    """The listed numbers up to `limit`, counted from zero; all of them if there is no list."""
    if text is None:
        return list(range(limit))
    spans = [[int(bound) for bound in part.split("-")] for part in text.split(",")]
    return [n for span in spans for n in range(max(span[0], 1) - 1, min(span[-1], limit))]


def matching_hmms(models: ModelSet, pattern: str) -> list[int]:
    if "*" not in pattern and "?" not in pattern:
        if pattern in models.logical:
            return [models.logical[pattern]]
        return [models.macros["h"][pattern].value] if pattern in models.macros["h"] else []
    if pattern == "*":
        return models.listed_hmms()
    return [models.logical[name] for name in filter(wildcard(pattern).fullmatch, models.logical)]


def _items(item_list: str) -> Iterator[re.Match[str]]:
    text, position = item_list.strip().removeprefix("{").removesuffix("}").strip(), 0
    pattern = re.compile(_ITEM)  # not on import, as few runs need it
    while position < len(text):
        item = pattern.match(text, position)
        if item is None:
            found = text[position : position + 40]
            raise ValueError(f"expected an item such as a.state[2].mix[1], found {found}")
        yield item
        position = item.end()


def select_components(models: ModelSet, item_list: str) -> list[int]:
    """The mixture components that the list names, as indices into `models.mixtures`."""
    starts, streams = models.mixtures.starts.data, models.streams
    components: list[int] = []
    for item in _items(item_list):
        several, one, state_numbers, stream_numbers, mix_numbers = item.groups()
        names = [one] if one else re.findall(_NAME, several)
        patterns = (unescape(name[1:-1] if name[0] == '"' else name) for name in names)
        sequences = [models.hmms[h].states for p in patterns for h in matching_hmms(models, p)]
        states = {s[n - 1] for s in sequences for n in _numbers(state_numbers, len(s) + 1) if n}
        for stream in _numbers(stream_numbers or "1", streams):
            for state in states:
                first, end = starts[state * streams + stream], starts[state * streams + stream + 1]
                components += [first + n for n in _numbers(mix_numbers, end - first)]
    return components


def name_components(models: ModelSet, components: Sequence[int]) -> list[str]:
    """An item such as `a.state[2].mix[1]` for each component of a listed model."""
    owners = {
        state: (name if re.fullmatch(r"[A-Za-z_][\w+-]*", name, re.A) else quote(name), number)
        for name, hmm in models.physical_models().items()
        for number, state in enumerate(models.hmms[hmm].states, 2)
    }
    starts, items = models.mixtures.starts.tolist(), []
    for component in components:
        mixture = bisect(starts, component) - 1
        state, stream = divmod(mixture, models.streams)
        within = f".stream[{stream + 1}]" * (models.streams > 1)
        items.append(
            "{}.state[{}]".format(*owners[state])
            + f"{within}.mix[{component - starts[mixture] + 1}]"
        )
    return items
