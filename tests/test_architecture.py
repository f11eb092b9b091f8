"""The core stays free of I/O and interfaces, and start-up stays free of heavy imports."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "livedialog"
CORE = (
    "speech",
    "turns",
    "models",
    "settings",
    "errors",
    "text",
    "arrays",
    "frames",
    "findings",
    "validation",
)
ENGINE = ("engine",)
MODEL_FILES = "models.files"
OUTSIDE_WORLD = {
    *("click", "rich", "jinja2", "sounddevice", "soundfile", "av", "distributed"),
    *("threading", "multiprocessing", "concurrent", "subprocess", "signal", "socket"),
    *("os", "io", "pathlib", "shutil", "tempfile", "time"),
}
MODULES = {".".join(p.relative_to(PACKAGE).with_suffix("").parts): p for p in PACKAGE.rglob("*.py")}


def is_core(module):
    return module != MODEL_FILES and (module.split(".")[0] in CORE or module.startswith(ENGINE))


@pytest.mark.parametrize("module", sorted(filter(is_core, MODULES)))
def test_the_core_does_no_io_and_imports_only_the_core(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            assert node.func.id not in ("open", "print", "input")
        imported = [node.module] if isinstance(node, ast.ImportFrom) else []
        imported += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in imported:
            top, _, inner = name.partition(".")
            assert is_core(inner) if top == "livedialog" else top not in OUTSIDE_WORLD, name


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
