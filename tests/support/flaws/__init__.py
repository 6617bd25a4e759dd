"""The flaw matrix: each module here lists `FLAWS`, safeguards whose removal a scenario must catch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from desk_configs import desk_config


@dataclass(frozen=True)
class App:
    """A careful application that can be told to leave safeguards out."""

    name: str
    # Given an empty folder and the safeguards to leave out, returns the path of a config.
    config: Callable[[Path, tuple[str, ...]], Path]
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Flaw:
    app: App
    # One safeguard, or several parted by spaces where each would cover for the other.
    without: str
    scenario: str
    check: str
    slow: bool = False


def from_text(name, text_without, *arguments):
    """An `App` whose config is the text that `text_without(*safeguards)` returns."""

    def config(folder, without):
        (folder / "faultdrill.toml").write_text(text_without(*without))
        return folder / "faultdrill.toml"

    return App(name, config, arguments)


DESK = from_text("desk", desk_config)
