"""The terminal's modes: single key presses without Enter or echo, and ANSI escape sequences."""

import codecs
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

ReadKeys = Callable[[], str]
_SAME_KEYS = str.maketrans("\n\b", "\r\x7f", "\0")


def plain_keys(pressed: str) -> str:
    r"""Characters without arrow and function keys; Enter is \r, Backspace \x7f and Esc \x1b.

    >>> plain_keys("é\x1b[6~\x1bOP\n\x1b")
    'é\r\x1b'
    """
    return re.sub(r"\x1b(\[\[?[0-?]*[ -/]*[@-~]|O.|[^\x1b])", "", pressed).translate(_SAME_KEYS)


if sys.platform == "win32":
    import ctypes
    import msvcrt
    import struct

    _ANSI_PROCESSING = 0x0001 | 0x0004  # ENABLE_PROCESSED_OUTPUT, ..._VIRTUAL_TERMINAL_PROCESSING
    _INPUT_RECORD = struct.Struct("<H2xi6x2s4x")  # its kind, whether down, and the character
    _KEY_EVENT = 1

    @contextmanager
    def keyboard() -> Iterator[ReadKeys]:
        """Gives a function that returns the keys pressed since its last call."""
        # Not msvcrt.getwch: it gives Page Down as "à" and then "Q".
        kernel, count = ctypes.windll.kernel32, ctypes.c_ulong()
        record = ctypes.create_string_buffer(_INPUT_RECORD.size)
        decode = codecs.getincrementaldecoder("utf-16-le")("ignore").decode
        console = os.open("CONIN$", os.O_RDWR)  # standard input may be carrying audio
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(console))

        def read_keys() -> str:
            pressed = ""
            while kernel.PeekConsoleInputW(handle, record, 1, ctypes.byref(count)) and count.value:
                kernel.ReadConsoleInputW(handle, record, 1, ctypes.byref(count))
                kind, is_down, character = _INPUT_RECORD.unpack(record.raw)
                if kind == _KEY_EVENT and is_down:
                    pressed += decode(character)
            return pressed.translate(_SAME_KEYS)

        try:
            yield read_keys
        finally:
            os.close(console)

    def _obeys_ansi(console: ctypes.c_void_p) -> bool:
        """Some consoles, Wine's among them, accept the mode and still print the sequences."""
        before, after = ctypes.create_string_buffer(22), ctypes.create_string_buffer(22)
        ctypes.windll.kernel32.GetConsoleScreenBufferInfo(console, before)
        os.write(1, b"\x1b[m")
        ctypes.windll.kernel32.GetConsoleScreenBufferInfo(console, after)
        if has_moved := before.raw[4:8] != after.raw[4:8]:  # the cursor
            os.write(1, b"\r   \r")
        return not has_moved

    @contextmanager
    def ansi_sequences() -> Iterator[None]:
        """Has the classic console obey ANSI sequences. Enter it before making a rich Console."""
        kernel, mode = ctypes.windll.kernel32, ctypes.c_ulong()
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(1))
        if kernel.GetConsoleMode(handle, ctypes.byref(mode)):
            kernel.SetConsoleMode(handle, mode.value | _ANSI_PROCESSING)
            if not _obeys_ansi(handle):  # with the mode off, rich draws through the console's API
                kernel.SetConsoleMode(handle, mode.value)
        try:
            yield
        finally:
            kernel.SetConsoleMode(handle, mode.value)  # which does nothing to a pipe or a file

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
        decode = codecs.getincrementaldecoder("utf-8")("ignore").decode

        def read_keys() -> str:
            with suppress(OSError):
                if select.select([terminal], [], [], 0)[0]:
                    return plain_keys(decode(os.read(terminal, 4096)))
            return ""

        try:
            yield read_keys
        finally:
            with suppress(termios.error):  # the terminal is gone
                termios.tcsetattr(terminal, termios.TCSANOW, saved)

    ansi_sequences = nullcontext  # other terminals always obey them
