"""The terminal's modes: single key presses without Enter or echo, and ANSI escape sequences."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

ReadKeys = Callable[[], str]


def plain_keys(pressed: bytes) -> str:
    r"""The characters among the keys, without arrow and function keys.

    Those come as an escape sequence, or on Windows as a prefix and then a scan code that looks
    like a letter.

    >>> plain_keys(b"m\xe0Q\x00;p\x1b[C")
    'mp'
    """
    return re.sub(b"(?s)[\x00\xe0].?|\x1b.*", b"", pressed).decode("ascii", "ignore")


if sys.platform == "win32":
    import ctypes
    import msvcrt

    _ANSI_PROCESSING = 0x0001 | 0x0004  # ENABLE_PROCESSED_OUTPUT, ..._VIRTUAL_TERMINAL_PROCESSING

    @contextmanager
    def keyboard() -> Iterator[ReadKeys]:
        """Gives a function that returns the keys pressed since its last call."""

        def read_keys() -> str:
            pressed = b""
            while msvcrt.kbhit():
                pressed += msvcrt.getch()  # kbhit does not see a scan code that getwch has left
            return plain_keys(pressed)

        yield read_keys

    @contextmanager
    def ansi_sequences() -> Iterator[None]:
        """Has the classic console obey ANSI sequences. Enter it before making a rich Console."""
        kernel, mode = ctypes.windll.kernel32, ctypes.c_ulong()
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(1))
        is_console = kernel.GetConsoleMode(handle, ctypes.byref(mode))
        if is_console:
            kernel.SetConsoleMode(handle, mode.value | _ANSI_PROCESSING)
        try:
            yield
        finally:
            if is_console:
                kernel.SetConsoleMode(handle, mode.value)

else:
    import select
    import termios
    import tty

    @contextmanager
    def keyboard() -> Iterator[ReadKeys]:
        """Gives a function that returns the keys pressed since its last call."""
        # The terminal that we draw on, as standard input may be carrying audio.
        terminal = sys.stdin.fileno() if sys.stdin and sys.stdin.isatty() else sys.stdout.fileno()
        saved = termios.tcgetattr(terminal)
        tty.setcbreak(terminal, termios.TCSANOW)

        def read_keys() -> str:
            with suppress(OSError):
                if select.select([terminal], [], [], 0)[0]:
                    return plain_keys(os.read(terminal, 64))
            return ""

        try:
            yield read_keys
        finally:
            with suppress(termios.error):  # the terminal is gone
                termios.tcsetattr(terminal, termios.TCSANOW, saved)

    @contextmanager
    def ansi_sequences() -> Iterator[None]:
        """Other terminals always obey them."""
        yield
