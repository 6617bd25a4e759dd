"""What a shell and a terminal get."""

import os
import pty
import shlex
import subprocess

import pytest
from binary import BINARY, environment, faultdrill

COMMANDS = ["demo", "init", "run", "sweep", "explore", "replay", "report", "serve", "list", "completions"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_flags_exist(command):
    options, _, examples = faultdrill(command, "--help").stdout.partition("Examples:\n")
    assert examples
    for example in examples.splitlines():
        words = shlex.split(example.partition(" -- ")[0])
        assert words[:2] == ["faultdrill", command]
        assert all(f"{word} " in options for word in words if word.startswith("--"))


def test_bash_completes_the_public_commands():
    program = faultdrill("completions", "bash").stdout + (
        'COMP_WORDS=(faultdrill ""); COMP_CWORD=1\n'
        '_faultdrill faultdrill "" faultdrill; echo "${COMPREPLY[@]}"'
    )
    offered = subprocess.run(["bash", "-c", program], capture_output=True, text=True).stdout.split()
    assert set(COMMANDS) <= set(offered) and not any(word.startswith("__") for word in offered)


@pytest.mark.parametrize("arguments", [["list"], ["--help"]])
def test_no_color_is_honoured_on_a_terminal(arguments, tmp_path):
    def shown(**extra):
        ours, theirs = pty.openpty()
        env = {name: value for name, value in environment(TERM="xterm").items() if "COLOR" not in name}
        with subprocess.Popen([BINARY, *arguments], cwd=tmp_path, env=env | extra, stdout=theirs) as process:
            text = os.read(ours, 4096)
            process.kill()
        os.close(ours), os.close(theirs)
        return text

    assert b"\x1b[" in shown() and b"\x1b[" not in shown(NO_COLOR="1")
