"""Start-up stays free of heavy imports. The layers are checked by `lint-imports`."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "rich"}),
        (["demo", "--speed", "max", "--end", "5"], {"scipy", "sklearn", "sounddevice", "jinja2"}),
    ],
)
def test_commands_import_only_what_they_use(tmp_path, arguments, unwanted):
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from livedialog.cli import main; main()"
    )
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = set(done.stderr.split())
    assert "click" in imported
    assert not imported & unwanted
