"""Finds the worlds among the files and folders that `lyra check` is given."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.frontend.reading.files import SUFFIXES, locate, read_source
from lyra_dsl.frontend.reading.recognising import is_component, may_be_a_world


def worlds_among(places: Sequence[str]) -> tuple[list[str], list[str]]:
    """The worlds, and the YAML files that are none. A component is never checked alone, since it has open inputs."""
    is_world: dict[str, bool] = {}
    for place in places:
        if not locate(place).path.is_dir():
            text = _text(place)
            is_world[place] = text is None or not is_component(text)
            continue
        texts = {str(file): _text(file) for file in sorted(_yaml_files(Path(place)))}
        found = {file: text is None or may_be_a_world(text) for file, text in texts.items()}
        if not any(found.values()) and not any(is_component(text or "") for text in texts.values()):
            raise WorldError(f"there are no world files in {place}")
        is_world = {**is_world, **{file: is_world.get(file) or verdict for file, verdict in found.items()}}
    return [file for file in is_world if is_world[file]], [file for file in is_world if not is_world[file]]


def _text(file: str | Path) -> str | None:
    """None for a file that can't be read ahead. It may be a world, and checking it will say what is wrong."""
    location = locate(file)
    if not location.path.is_file():
        return None
    try:
        text = read_source(location).text
    except WorldError:
        return None
    return None if "\0" in text else text


def _yaml_files(folder: Path) -> Iterator[Path]:
    """Through links too, but in no folder twice, and in none that is hidden."""

    def refuse(error: OSError) -> None:
        raise WorldError(f"can't read `{error.filename}`: {error.strerror}")

    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        is_new = Path(parent).resolve() not in seen
        seen.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        shown = [Path(parent, name) for name in names if is_new and not name.startswith(".")]
        yield from (file for file in shown if file.suffix.lower() in SUFFIXES and not file.is_fifo())
