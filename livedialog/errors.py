"""The errors that reach users as one line, without a traceback, and advice that recurs."""

import sys

_MACOS_PRIVACY = (
    "allow livedialog or your terminal in System Settings > Privacy & Security > {}, and restart it"
)
_PERMISSIONS = {  # by system, and whether it is for what the computer plays
    ("darwin", False): _MACOS_PRIVACY.format("Microphone"),
    ("darwin", True): _MACOS_PRIVACY.format("Screen & System Audio Recording"),
    ("win32", False): "allow desktop apps in Settings > Privacy & security > Microphone",
}


class LivedialogError(Exception):
    """The work failed for a reason that the message explains."""

    exit_status = 1


class InputError(LivedialogError, ValueError):
    """The input or the usage is wrong; the message says what to do."""

    exit_status = 2


def permission_advice(is_output: bool) -> str:
    """How to let this program hear a microphone or an output; empty where nothing guards it."""
    return _PERMISSIONS.get((sys.platform, is_output), "")
