"""Writes who spoke when in another tool's format, to be corrected there and replayed."""

from collections.abc import Mapping
from pathlib import Path

from livedialog.errors import InputError
from livedialog.formats.audacity import write_audacity
from livedialog.formats.eaf import write_eaf
from livedialog.formats.rttm import write_rttm
from livedialog.formats.textgrid import write_textgrid
from livedialog.turns.timings import Timings

ENDINGS = {"textgrid": ".TextGrid", "eaf": ".eaf", "rttm": ".rttm", "audacity": ".txt"}


def choose_format(named: str | None, out: Path | None) -> str:
    """The format that was named, or that the file's ending implies."""
    ending = out.suffix.lower() if out and not out.is_dir() else ""
    implied = next((name for name in ENDINGS if ENDINGS[name].lower() == ending), None)
    chosen = named or implied
    if chosen is None:
        raise InputError(f"say which format to write: --format {'|'.join(ENDINGS)}")
    if out and not out.is_dir() and chosen != implied:
        # Files are read by their endings, so this one could not be replayed.
        raise InputError(f"{out} must end in {ENDINGS[chosen]} for --format {chosen}")
    return chosen


def exported_text(
    timings: Timings, form: str, media: Mapping[Path, int] = {}, folder: Path = Path()
) -> str:
    """The file's content. Only an eaf links `media`: see `write_eaf`."""
    if form == "eaf":
        return write_eaf(timings, media, folder)
    writers = {"textgrid": write_textgrid, "rttm": write_rttm, "audacity": write_audacity}
    return writers[form](timings)
