"""The pages of stored things: clients, their goals and progress, and checking a session."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response

from livedialog.app.held_sound import HeldSounds
from livedialog.app.listener import Listener
from livedialog.app.uploads import Uploads
from livedialog.app.web import ROLES, Action, Kind, Page, address, check_names
from livedialog.engine.goals import BoundGoal
from livedialog.errors import InputError
from livedialog.review.courses import MOST_SESSIONS, Series
from livedialog.review.session import Review
from livedialog.session.config import configure
from livedialog.session.editing import edit, undo
from livedialog.settings import Settings
from livedialog.store.library import UNCHECKED, Band, Client, Entry, Library, NotInLibrary, Profile
from livedialog.text import place_of
from livedialog.turns.measures import Unit, unit_of
from livedialog.views.report import pages
from livedialog.views.report.playback import Sound, Track, sound_of

Limits = list[float | None]  # one for each goal, with shares in per cent


@dataclass
class Casebook:
    library: Library
    held: HeldSounds
    listener: Listener
    uploads: Uploads

    def actions(self) -> list[Action]:
        client, session = "/clients/{client}", "/clients/{client}/sessions/{entry}"
        return [
            ("GET", "/", lambda: Page("library")),
            ("POST", "/clients", self._add_client),
            ("GET", client, lambda: Page("sessions")),
            ("POST", client, self._rename_client),
            ("POST", client + "/delete", self._delete_client),
            ("GET", client + "/goals", self._goals_page),
            ("POST", client + "/goals", self._set_goals),
            ("POST", client + "/goals/usual", self._reset_goals),
            ("GET", client + "/progress", self._progress_page),
            ("GET", client + "/progress/{reader}.{ending}", self._progress_report),
            ("GET", session, self._session_page),
            ("POST", session, self._file_session),
            ("GET", session + "/audio", self._audio),
            ("GET", session + "/report/{reader}.{ending}", self._session_report),
            ("POST", session + "/edit", self._correct),
            ("POST", session + "/names", self._name_voices),
            ("POST", session + "/undo", self._undo),
            ("POST", session + "/forget", self._forget_sound),
            ("POST", session + "/delete", self._delete_session),
        ]

    def _add_client(self, name: str, preset: Kind) -> str:
        return address(self.library.add_client(Profile(name, preset)))

    def _rename_client(self, client: Client, name: str, preset: Kind) -> str:
        names = client.profile.names * (preset == client.profile.preset)
        self.library.save(client, replace(client.profile, name=name, preset=preset, names=names))
        return address(client)

    def _delete_client(self, client: Client) -> str:
        self._let_go(client, *client.sessions)
        self.uploads.cancel_all(client)
        self.library.delete_client(client)
        return ""

    def _goals_page(self, client: Client) -> Page:
        usual, rows = _usual_settings(client), []
        for goal in usual.goals:
            speaker, toward = (place_of(each, usual.names) for each in (goal.speaker, goal.toward))
            title = BoundGoal(goal, usual.names, speaker, toward, None).title
            rows.append((title, client.profile.band(usual.preset, goal), unit_of(goal.measure)))
        return Page("goals", rows=rows)

    def _set_goals(self, client: Client, shown: list[bool], least: Limits, most: Limits) -> None:
        usual, bands = _usual_settings(client), []
        for goal, is_shown, *typed in zip(usual.goals, shown, least, most, strict=True):
            unit = unit_of(goal.measure)
            low, high = (x / 100 if x and unit is Unit.SHARE else x for x in typed)
            limits = [x for x in (unit.least, low, high, unit.greatest) if x is not None]
            if limits != sorted(limits):
                raise InputError("A goal cannot be met like that. Check its two numbers.")
            bands.append(Band(low, high, is_shown))
        self.library.save(client, client.profile.with_bands(usual, bands))

    def _reset_goals(self, client: Client) -> str:
        self.library.save(client, replace(client.profile, bands={}))
        return f"{address(client)}/goals"

    def _course(self, client: Client) -> list[Path]:
        heard = (each for each in client.sessions if each.heading.end_s > each.heading.start_s)
        ended = [each.path for each in heard if not self.listener.is_writing(each)]
        return ended[:MOST_SESSIONS][::-1]

    def _progress_page(self, client: Client) -> Page:
        folders = self._course(client)
        return Page("course", series=folders[1:] and Series(folders))

    def _progress_report(self, client: Client, reader: str, ending: str) -> Response:
        html = pages.render("progress", series=Series(self._course(client), reader == "client"))
        return self._download(html, "progress", ending)

    def _session_page(self, entry: Entry) -> Page | str:
        if self.listener.is_writing(entry):
            return "live"
        review, is_held = Review.of(entry.path), bool(self.held.get(entry.path))
        sound = Sound([Track()] * is_held, review.summary.end_s)
        sound = sound_of(review.stored) if entry.audio and not is_held else sound
        return Page("review", review=review, sounds=[sound], is_held=is_held)

    def _audio(self, entry: Entry, request: Request) -> Response:
        if wav := self.held.get(entry.path):  # a browser seeks by asking for a range of it
            first, _, last = request.headers.get("range", "")[len("bytes=") :].partition("-")
            start, stop = int(first or 0), min(int(last or len(wav)) + 1, len(wav))
            part, span = memoryview(wav)[start:stop], f"bytes {start}-{stop - 1}/{len(wav)}"
            headers = {"Accept-Ranges": "bytes", "Content-Range": span}
            return Response(part, 206 if first else 200, headers, "audio/wav")
        if not entry.audio:
            raise NotInLibrary
        return FileResponse(entry.audio, media_type="audio/wav")

    def _session_report(self, entry: Entry, reader: str, ending: str) -> Response:
        html = pages.render("session", review=Review.of(entry.path, reader == "client"))
        return self._download(html, f"session-{entry.heading.when:%Y-%m-%d}", ending)

    def _download(self, html: str, name: str, ending: str) -> Response:
        with tempfile.TemporaryDirectory(dir=self.library.scratch()) as folder:
            path = Path(folder, f"{name}.{'pdf' if ending == 'pdf' else 'html'}")
            pages.save_page(path, html)
            headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), 200, headers, "application/octet-stream")

    def _correct(
        self,
        entry: Entry,
        assign: Sequence[tuple[str, float, float]] = (),
        exclude: Sequence[tuple[float, float]] = (),
        by_voice: bool = False,
    ) -> None:
        audio = self.held.source(entry.path)
        edit(entry.path, assign=assign, exclude=exclude, by_voice=by_voice, audio=audio)

    def _name_voices(self, entry: Entry, voices: tuple[str, ...]) -> None:
        """A name for each lane. The same names again confirm them."""
        check_names(voices)
        renamed = dict(zip(names := entry.heading.speakers, voices, strict=True))
        edit(entry.path, names=names * (voices == names), rename=renamed)
        (entry.path / UNCHECKED).unlink(missing_ok=True)

    def _undo(self, entry: Entry) -> None:
        undo(entry.path)

    def _file_session(self, client: Client, entry: Entry, date: str, owner: str) -> str:
        """Under another date, or another client."""
        if date != f"{entry.heading.when:%Y-%m-%d}":
            edit(entry.path, date=date)
        if owner != client.id:
            self._let_go(entry)
            client = self.library.client(owner)
            entry = client.take(entry.path)
        return address(client, entry)

    def _forget_sound(self, client: Client, entry: Entry) -> str:
        self._let_go(entry)
        return address(client, entry)

    def _delete_session(self, client: Client, entry: Entry) -> str:
        self._let_go(entry)
        self.library.delete_session(entry)
        return address(client) if client in self.library.clients() else ""

    def _let_go(self, *places: Client | Entry) -> None:
        """Of their sound. A session in progress refuses."""
        if any(map(self.listener.is_writing, places)):
            raise InputError("A session is in progress. Stop it first.")
        for each in places:
            self.held.pop(each.path, None)


def _usual_settings(client: Client) -> Settings:
    profile = client.profile
    chosen = {"preset": profile.preset, "names": profile.names or ROLES[profile.preset]}
    return configure(None, chosen, None, None)
