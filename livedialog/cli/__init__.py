"""The command line: each command parses, calls the library and prints.

Commands import the engine inside their function, so that `--help` starts quickly.
"""

import atexit
import gc
import io
import os
import sys
from importlib import import_module

import click

from livedialog import __version__
from livedialog.errors import LivedialogError
from livedialog.text import printable
from livedialog.views.keyboard import ansi_sequences

COMMANDS = {
    **dict.fromkeys(("demo", "monitor", "replay"), "sessions"),
    "devices": "devices",
    **dict.fromkeys(("app", "report", "presets"), "reading"),
    **dict.fromkeys(("edit", "export"), "corrections"),
    **dict.fromkeys(("analyze", "agree"), "batches"),
    **dict.fromkeys(("train", "evaluate", "models", "styles", "roles"), "learning"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{COMMANDS[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="livedialog")
def group() -> None:
    """Monitor who speaks when in a conversation. Start with: livedialog app, or demo"""


def main() -> None:
    # Our matrices are small: BLAS threads only cost start-up time and idle spinning.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # or Python searches them all for garbage as it exits, for 40 ms
    _prepare_streams()
    try:
        with ansi_sequences():
            sys.exit(group(prog_name="livedialog", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 1)
    except (LivedialogError, OSError) as error:
        _fail(str(error), getattr(error, "exit_status", 1))


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected, Windows would write a code page that lacks most names.
            stream.reconfigure(encoding="utf-8" if os.name == "nt" else None, errors="replace")


def _fail(message: str, status: int) -> None:
    click.echo(f"livedialog: {printable(message)}", err=True)
    sys.exit(status)
