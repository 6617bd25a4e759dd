"""Installs the programs that the tests need, where that is allowed."""

import os
import shutil
import subprocess


def install(*packages):
    """Returns False where it may not: without apt-get, or as another user than root."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        return False
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--no-install-recommends", *packages], check=True)
    return True
