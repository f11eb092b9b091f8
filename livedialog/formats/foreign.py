"""Says what a file is that livedialog cannot read, and what to give in its place."""

import re
from pathlib import Path

from livedialog.formats.text_files import read_opening

ELAN_TEXT = "ELAN's text export, whose columns vary; give the .eaf that it was made from"
_SAVE_AS_TEXT = 'in Praat, use "Save as text file"'
_BY_CONTENT = {
    r"\AooBinaryFile": f"in Praat's binary form; {_SAVE_AS_TEXT}",
    r'\A"Praat chronological': f"in Praat's chronological form; {_SAVE_AS_TEXT}",
    r'\AFile type = "ooTextFile': "a Praat file; if it is a TextGrid, end its name in .TextGrid",
    r"<ANNOTATION_DOCUMENT": "an ELAN file; end its name in .eaf",
    r"\A@(UTF8|Begin)": "a CHAT transcript; end its name in .cha",
    r"^SPEAKER\s+\S+\s+\d+\s": "RTTM; end its name in .rttm",
    r"\AWEBVTT": "WebVTT; end its name in .vtt",
    r"^\d+:\d+:[\d.,]+ --> ": "a file of captions; end its name in .vtt",
    r"Begin Time - |^[^\t\n\d][^\t\n]*\t([^\t\n]*\t)?\d[\d:.]*\t\d[\d:.]*\t": ELAN_TEXT,
    r"<Trans[ >]": "a Transcriber file; import it into ELAN, and give the .eaf",
    r"<basic-transcription": "an EXMARaLDA file; export it as a Praat TextGrid",
    r"<ITS[ >]": "a LENA file; convert it to CHAT with CLAN's lena2chat",
    r'\A\s*[\[{]\s*["{\]}]': "JSON; give its speakers' times as RTTM, or as WebVTT with names",
}
_BY_ENDING = {
    "aup aup3": "an Audacity project; export its audio as WAV, or its labels as .txt",
    "zoom": "a Zoom recording that is not converted yet; open it with Zoom first",
    "pfsx": "ELAN's settings for a file; give the .eaf beside it",
    "doc docx odt rtf pdf": "a document; in Teams or Zoom, download the transcript as .vtt",
    "zip 7z rar tar tgz gz": "an archive; unpack it first",
    "m3u m3u8 pls": "a playlist; give the audio file itself",
    "csv tsv xls xlsx ods": "a table; save start, end and speaker as .txt, with tabs and seconds",
    "stm ctm uem": "one of NIST's other formats; give the RTTM file",
}


def what_it_is(path: Path) -> str | None:
    """The rest of a sentence that starts `FILE is`, for files that users are likely to try."""
    for endings, cause in _BY_ENDING.items():
        if path.suffix.lower()[1:] in endings.split():
            return cause
    return what_text_is(read_opening(path))


def what_text_is(opening: str) -> str | None:
    known = (cause for sign, cause in _BY_CONTENT.items() if re.search(sign, opening, re.MULTILINE))
    return next(known, None)
