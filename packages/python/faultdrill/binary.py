import os
import shutil
from contextlib import suppress
from importlib import metadata


def find_binary() -> str:
    """The one named in FAULTDRILL, or the wheel's own, which need not be on PATH."""
    if named := os.environ.get("FAULTDRILL"):
        return named
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("faultdrill") or []:
            if file.name == "faultdrill":
                return str(file.locate())
    if found := shutil.which("faultdrill"):
        return found
    raise FileNotFoundError("there is no faultdrill binary; install the wheel, or name one in FAULTDRILL")
