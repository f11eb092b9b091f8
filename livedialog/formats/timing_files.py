"""Reads and writes any supported timing file, going by its name's ending."""

import re
from collections.abc import Mapping
from pathlib import Path

from livedialog.errors import InputError
from livedialog.formats.annotations import to_timings
from livedialog.formats.rttm import parse_rttm, write_rttm
from livedialog.formats.text_files import located, read_bytes, read_opening, read_text, what_it_is
from livedialog.formats.tiers import Annotation, check_interval
from livedialog.turns.timings import Timings

TIMING_FORMATS = ".rttm, .TextGrid, .eaf, .cha, .its, .vtt, .srt, .json, .csv or Audacity's .txt"
ENDINGS = {"textgrid": ".TextGrid", "eaf": ".eaf", "rttm": ".rttm", "audacity": ".txt"}  # to write
# Each from the best to the worst, where one recording has several.
LABEL_ENDINGS = (".textgrid", ".eaf", ".cha", ".rttm", ".its")
TRANSCRIPT_ENDINGS = (".json", ".vtt", ".srt")
TABLE_ENDINGS = (".csv", ".tsv")
_OWN_ENDINGS = (*LABEL_ENDINGS, *TRANSCRIPT_ENDINGS, *TABLE_ENDINGS)
_TIME = r' *"?[-+]?[.,]?\d[-+\d.,eE]*"? *'


def _plain(path: Path) -> Path:
    """Without .gz, and without the .txt that Notepad puts after another ending."""
    if path.suffix.lower() == ".gz":
        path = path.with_suffix("")
    if path.suffix.lower() == ".txt" and Path(path.stem).suffix.lower() in _OWN_ENDINGS:
        path = path.with_suffix("")
    return path


def recording_stem(path: Path) -> str:
    """The file's name without its endings: `call` for call.rttm.gz."""
    return _plain(path).stem


def ending_of(path: Path) -> str:
    """The ending that tells the format, in lower case: `.rttm` for call.RTTM.gz."""
    return _plain(path).suffix.lower()


def is_timing_file(path: Path) -> bool:
    """A .txt file is one if a line starts with two times, as Audacity's labels do."""
    if ending_of(path) in _OWN_ENDINGS or path.suffix.lower() != ".txt":
        return ending_of(path) in _OWN_ENDINGS
    return bool(re.search(rf"(?m)^{_TIME}\t{_TIME}(\t|$)", read_opening(path)))


def read_timings(path: Path) -> list[Timings]:
    """Each recording in the file, unsmoothed, with all of its speakers."""
    return to_timings(read_annotations(path))


def read_annotations(path: Path, one_person: bool = False) -> list[Annotation]:
    """Each recording's tiers. `one_person` says that the other people have files of their own."""
    # Imported late, as they would add 20 ms to every start.
    from livedialog.formats import audacity, chat, eaf, textgrid, transcripts, user_tables

    name, ending = recording_stem(path), ending_of(path)
    if ending == ".textgrid" and read_opening(path).startswith(("ooBinaryFile", '"Praat chrono')):
        raise InputError(f"{path} is {what_it_is(path)}")
    markup = read_bytes(path) if ending in (".eaf", ".its") else b""  # XML states its own encoding
    text = "" if markup else read_text(path, short_lines=ending != ".json")
    with located(path):
        match ending:
            case ".rttm":
                annotations = parse_rttm(text, name)
            case ".textgrid":
                annotations = [textgrid.parse_textgrid(text, name)]
            case ".eaf":
                annotations = [eaf.parse_eaf(markup, name)]
            case ".its":
                annotations = [transcripts.parse_its(markup, name)]
            case ".cha":
                annotations = [chat.parse_chat(text, name)]
            case ".vtt" | ".srt":
                annotations = [transcripts.parse_captions(text, name, one_person)]
            case ".json":
                annotations = [transcripts.parse_json(text, name, one_person)]
            case ".txt" if not user_tables.is_speech_table(text[:4096]):
                annotations = [audacity.parse_audacity(text, name, one_person)]
            case ".txt" | ".csv" | ".tsv":
                annotations = user_tables.parse_speech_table(text, name)
            case _:
                raise InputError(f"not a timing file; give {TIMING_FORMATS}")
        check_interval(0, annotations[0].length_s)
    return annotations


def choose_format(named: str | None, out: Path | None) -> str:
    """The format that was named, or that the file's ending implies."""
    file = out if out and not out.is_dir() else None
    implied = [name for name in ENDINGS if file and ENDINGS[name].lower() == file.suffix.lower()]
    if not (named or implied):
        raise InputError(f"say which format to write: --format {'|'.join(ENDINGS)}")
    if file and named and named not in implied:  # files are read by their endings
        raise InputError(f"{out} must end in {ENDINGS[named]} for --format {named}")
    return named or implied[0]


def exported_text(
    timings: Timings, form: str, media: Mapping[Path, int] = {}, folder: Path = Path()
) -> str:
    """The file's content. Only an eaf links `media`: see `write_eaf`."""
    from livedialog.formats import audacity, eaf, textgrid

    if form == "eaf":
        return eaf.write_eaf(timings, media, folder)
    writers = {"textgrid": textgrid.write_textgrid, "audacity": audacity.write_audacity}
    return writers.get(form, write_rttm)(timings)
