"""A batch's output folder: one run at a time, and the same subfolder for a recording each time."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain, count, zip_longest
from pathlib import Path

import msgspec
from msgspec.structs import replace

from livedialog.batch.jobs import Job
from livedialog.batch.pooling import RECORD
from livedialog.batch.tidy import Batch
from livedialog.errors import InputError, LivedialogError
from livedialog.inputs.discovery import INDEX
from livedialog.store.layout import Folder, advice_on, json_text, replace_file
from livedialog.store.transactions import locked, reports_in

SESSIONS, _GUIDE = "sessions.csv", "tables.txt"
_TABLES = [f"{name}.csv" for name in Batch.TABLES]
_OUR_HEADERS = (b"recording,", b"measure,")
_BOOKKEEPING = {INDEX, ".lock"}  # the second is how Windows locks a folder
_UNSAFE = r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]|^\.|[. ]$'
_WINDOWS_DEVICE = r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)"
_LONGEST = 60
_GUIDE_TEXT = """\
These tables have a row for each

sessions.csv      recording
speakers.csv      recording and speaker
phases.csv        recording, phase and speaker
turns.csv         turn, with the time since the turn before
transitions.csv   change of speaker, with its gap or overlap (the floor-transfer offset)
pooled.csv        figure that is pooled over all recordings

The turns.csv in each recording's own folder is another table. It logs that recording's events:
pauses, gaps, overlaps and backchannels as well as turns, told apart by the column `kind`.
"""


def refuse_inside(out: Path, paths: Iterable[Path]) -> None:
    for path in (path for path in paths if path.resolve().is_relative_to(out.resolve())):
        raise InputError(f"{path} is inside the output folder; give --out another folder")


@contextmanager
def claimed(out: Path, jobs: Sequence[Job]) -> Iterator[Sequence[Job]]:
    """Hold `out`, and give each job its folder. If nothing is made, `out` is taken back."""
    refuse_inside(out, {path for job in jobs for path in job.paths})
    keys = _identities(jobs)
    folder = Folder(out, reuse=any((out / name).exists() for name in _BOOKKEEPING))
    held = ExitStack()
    try:
        held.enter_context(locked(out))
    except InputError:
        advice = "wait for it, or give --out another folder"
        raise InputError(f"another analyze is writing to {out}; {advice}") from None
    try:
        with held:
            held.callback(_forget_if_unused, out)
            _check_tables(out)
            yield _with_folders(jobs, keys, out)
    except OSError as error:
        fault = f"{error.filename2 or error.filename or out} cannot be written ({error.strerror})"
        raise LivedialogError(f"{fault}; {advice_on(error)}, and run again") from None
    finally:
        folder.remove_if_made()


def _forget_if_unused(out: Path) -> None:
    if out.is_dir() and {entry.name for entry in out.iterdir()} <= _BOOKKEEPING:
        (out / INDEX).unlink(missing_ok=True)


def _check_tables(out: Path) -> None:
    """Before any is replaced. Windows lets nobody write a file that Excel has open."""
    for table in filter(Path.is_file, (out / name for name in _TABLES)):
        with table.open("r+b") as file:
            if not file.read(20).removeprefix("\ufeff".encode()).startswith(_OUR_HEADERS):
                raise InputError(f"{table} is not as analyze wrote it; move it, and run again")


def write_tables(out: Path, batch: Batch) -> None:
    """Into a claimed folder, with the record that a later run can be compared with."""
    record = msgspec.json.encode(batch.record).decode() + "\n"
    _check_tables(out)
    if not (out / RECORD).exists() or (out / RECORD).read_bytes() != record.encode():
        remove_reports(out)
    for name in Batch.TABLES:
        replace_file(out / f"{name}.csv", batch.table(name).text())
    replace_file(out / RECORD, record)
    if not (out / _GUIDE).exists():
        replace_file(out / _GUIDE, _GUIDE_TEXT)
    earlier = sorted(set(_read_index(out).values()) - batch.outcomes.keys())
    batch.left_over = [out / name for name in earlier if (out / name).is_dir()]


def remove_reports(folder: Path) -> None:
    for file in reports_in(folder):
        file.unlink()


def _with_folders(jobs: Sequence[Job], keys: Sequence[str], out: Path) -> list[Job]:
    names, listed = [job.folder.name for job in named(jobs)], set(keys)
    index = {k: v for k, v in _read_index(out).items() if k in listed or (out / v).exists()}
    # A recording keeps its folder, and its edits, when labels come or go beside its audio.
    spare = {file: key for key in index if key not in listed for file in key.split("|")}
    for key in keys:
        earlier = (spare[file] for file in key.split("|") if spare.get(file) in index)
        if key not in index and (other := next(earlier, None)):
            index[key] = index.pop(other)
    ours = (*_TABLES, RECORD, _GUIDE, INDEX, "report.html", *index.values())
    taken = {name.casefold() for name in (*ours, *(entry.name for entry in out.iterdir()))}
    wanted = {name.casefold() for name in names}  # by right, so no numbered name may take one
    for key, name in zip(keys, names, strict=True):
        if key not in index:
            numbered = (f"{name}-{n}" for n in count(2) if f"{name}-{n}".casefold() not in wanted)
            index[key] = next(n for n in chain([name], numbered) if n.casefold() not in taken)
            taken.add(index[key].casefold())
    replace_file(out / INDEX, json_text(index))
    folder = out.absolute()
    return [replace(job, folder=folder / index[key]) for job, key in zip(jobs, keys, strict=True)]


def _read_index(out: Path) -> dict[str, str]:
    if not (out / INDEX).is_file():
        return {}
    with suppress(ValueError, TypeError, AttributeError):
        index: dict[str, str] = json.loads((out / INDEX).read_bytes())
        if all(name and not re.search(_UNSAFE, name) for name in index.values()):
            return index
    raise InputError(f"{out / INDEX} is damaged; give --out a new folder")


def _identities(jobs: Sequence[Job]) -> list[str]:
    """What a job is known by from run to run. Refuses a recording that would count twice."""
    resolved = cache(lambda path: str(path.resolve()))  # a corpus's jobs share one path
    inputs = ["|".join(map(resolved, job.paths)) + f"#{job.name}" * job.shares_file for job in jobs]
    uses, keyed = Counter(inputs), dict[str, Job]()
    for key, job in zip(inputs, jobs, strict=True):
        if uses[key] > 1:
            key += f"@{_part(job)}@{_people(job)}"
        if (other := keyed.setdefault(key, job)) is not job:
            raise InputError(
                f"{job.place or job.paths[0]}: {job.name} is listed twice "
                f"(also by {other.place or 'its path'}); give each row its own start and end"
            )
    return list(keyed)


def named(jobs: Sequence[Job]) -> Sequence[Job]:
    """Each with a folder of its own name and, where some share one, of what tells those apart.

    eye/dyad1.wav and noeye/dyad1.wav become eye_dyad1 and noeye_dyad1.
    """
    names = {place: job.name[:_LONGEST] for place, job in enumerate(jobs)}
    for group in _clashes(names):
        # Of each path, the nearest folders that help.
        for folders in zip_longest(*(_folders(jobs[place]) for place in group), fillvalue=""):
            longer = {n: _joined(each, names[n]) for n, each in zip(group, folders, strict=True)}
            if len({*longer.values()}) > len({names[place] for place in group}):
                names |= longer
    for detail in (_ending, _part, _people):
        for group in _clashes(names):
            if len({detail(jobs[place]) for place in group}) > 1:
                names |= {place: _joined(names[place], detail(jobs[place])) for place in group}
    safe = (re.sub(_UNSAFE, "_", name[-2 * _LONGEST :]) or "_" for name in names.values())
    paths = (Path(re.sub(_WINDOWS_DEVICE, r"\1_", name)) for name in safe)
    return [replace(job, folder=path) for job, path in zip(jobs, paths, strict=True)]


def _clashes(names: dict[int, str]) -> list[list[int]]:
    groups = defaultdict(list)
    for place, name in names.items():
        groups[name.casefold()].append(place)
    return [group for group in groups.values() if len(group) > 1]


def _joined(*words: str) -> str:
    return "_".join(filter(None, words))


def _folders(job: Job) -> list[str]:
    """From the nearest outward. A corpus's file counts as one."""
    parts = job.paths[0].parts[1 : None if job.shares_file else -1] if job.paths else ()
    return [part.partition(".rttm")[0] for part in reversed(parts)]


def _ending(job: Job) -> str:
    return "".join(path.suffix[1:] for path in job.paths[:1])


def _part(job: Job) -> str:
    start, end = job.selection.start_s, job.selection.end_s
    return f"{start or 0:g}-{f'{end:g}s' if end else 'end'}" if start or end else ""


def _people(job: Job) -> str:
    return "-".join(map(str, job.selection.speakers or job.selection.channels))
