"""Run the examples on a Markdown page, in order, and compare what they print with the page.

| Block | Is |
| --- | --- |
| `console` | `$ ` commands, each followed by its output if that is to be checked |
| `pycon` | a doctest; names carry over from block to block |
| `python` | code to execute, among the same names |
| any, with `title="NAME"` | a file to write |
| `sh` | a script, run only if `scripts` is set |

In output, `...` stands for anything, and all runs of white space are alike.
"""

import doctest
import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from tests.support import ROOT

_BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_LOOSE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_page(page, folder, *, scripts=False):
    """Run `page`, a path from the project's root, in `folder`. Returns how many examples ran."""
    names, examples = {}, 0
    for language, title, text in _BLOCK.findall((ROOT / page).read_text()):
        if title:
            (folder / title).write_text(text)
        elif language == "console":
            for command, shown in _COMMAND.findall(text):
                run_command(command, folder, shown)
                examples += 1
        elif language == "sh" and scripts:
            run_command(text, folder)
            examples += 1
        elif language in ("pycon", "python"):
            with chdir(folder):
                examples += (
                    _doctest(text, names, page) if language == "pycon" else _exec(text, names)
                )
    assert examples, f"{page} has no example to run"
    return examples


def run_command(command, folder, shown=""):
    """The command must succeed, unless the page shows it printing an error."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path, "COLUMNS": "100"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    transcript = f"$ {command}\n{done.stdout}"
    assert (done.returncode != 0) == shown.startswith("error:"), transcript
    if shown.strip():
        assert doctest.OutputChecker().check_output(shown, done.stdout, _LOOSE), transcript


def _doctest(text, names, page):
    test = doctest.DocTestParser().get_doctest(text, names, str(page), None, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=_LOOSE)
    result = runner.run(test, out=report.append, clear_globs=False)
    assert not result.failed, "".join(report)
    names.update(test.globs)
    return result.attempted


def _exec(text, names):
    exec(text, names)
    return 1
