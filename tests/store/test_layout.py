"""Odd surroundings and arguments: a failure is told, and nothing is silently ignored."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import livedialog
from livedialog import text
from livedialog.store import layout
from tests.helpers import conversation, read_json, read_rows, write_conversation

posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and its devices")


@pytest.fixture
def talk(tmp_path):
    return write_conversation(tmp_path / "talk.rttm", conversation(30))


def in_shell(arguments, folder):
    command = f"{sys.executable} -m livedialog {arguments}"
    return subprocess.run(command, shell=True, cwd=folder, stderr=subprocess.PIPE, text=True)


@pytest.mark.skipif(not Path("/dev/full").exists() or os.name != "posix", reason="needs /dev/full")
@pytest.mark.parametrize("command", ["replay talk.rttm --speed max --out o", "models"])
def test_output_to_a_full_device_fails(talk, command):
    done = in_shell(f"{command} --json >/dev/full", talk.parent)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


@posix
@pytest.mark.parametrize(
    ("arguments", "status"),
    [("talk.rttm --speed max <&- >&-", 0), ("- --rate 8000 <&-", 2)],
)
def test_closed_streams_give_no_traceback(talk, arguments, status):
    done = in_shell(f"replay --out o {arguments}", talk.parent)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert (talk.parent / "o" / "summary.json").exists() == (status == 0)


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let open files be deleted")
def test_a_folder_deleted_during_the_run_is_not_called_whole(demo_audio, tmp_path):
    monitor = livedialog.Monitor(out=tmp_path / "o")
    monitor.feed(demo_audio[:16000])
    shutil.rmtree(tmp_path / "o")
    with pytest.raises(livedialog.LivedialogError, match="moved or deleted"):
        monitor.finish()


@pytest.mark.skipif(os.name != "nt", reason="only Windows has Ctrl-Break")
def test_ctrl_break_finishes_the_folder(talk):
    program = (
        "import signal, threading, time; from livedialog.cli import main\n"
        "def later():\n"
        "    while signal.getsignal(signal.SIGBREAK) == signal.SIG_DFL: time.sleep(0.1)\n"
        "    signal.raise_signal(signal.SIGBREAK)\n"
        "threading.Thread(target=later, daemon=True).start(); main()"
    )
    command = [sys.executable, "-c", program, "replay", talk, "--out", talk.parent / "o"]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert read_json(talk.parent / "o" / "session.json")["ended"] == "SIGBREAK"


def test_a_file_that_excel_holds_is_named_and_no_edit_is_half_made(run, talk, monkeypatch):
    livedialog.analyze(talk, out="o")
    before = {path: path.read_bytes() for path in Path("o").iterdir()}
    opened = Path.open

    def held(path, mode="r", *arguments, **options):
        if path.name == "turns.csv" and "+" in mode:
            raise PermissionError(13, "Permission denied")
        return opened(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", held)
    status, _, errors = run("edit", "o", "--names", "X,Y")
    assert status == 2
    assert "turns.csv" in errors and "close it in Excel" in errors
    assert {path: path.read_bytes() for path in Path("o").iterdir()} == before


def test_tables_get_excels_mark_only_where_a_name_needs_it(talk, tmp_path):
    livedialog.analyze(talk, out=tmp_path / "plain")
    livedialog.analyze(talk, out=tmp_path / "o", names=["Zoë", "李明"])
    assert (tmp_path / "plain" / "turns.csv").read_bytes().startswith(b"kind")
    assert (tmp_path / "o" / "turns.csv").read_bytes().startswith(b"\xef\xbb\xbfkind")
    assert {row["speaker"] for row in read_rows(tmp_path / "o" / "turns.csv")} == {"Zoë", "李明"}


def test_redirected_output_keeps_names(talk):
    command = [sys.executable, "-m", "livedialog", "replay", talk, "--names", "Zoë,李明"]
    done = subprocess.run(
        [*command, "--speed", "max", "--out", talk.parent / "o"],
        capture_output=True,
        env=os.environ | {"LC_ALL": "C.UTF-8"},
    )
    assert "李明" in done.stdout.decode("utf-8")


def test_a_printed_command_has_quotes_that_cmd_knows(monkeypatch):
    monkeypatch.setattr(text.sys, "platform", "win32")
    assert text.shell_command(["replay", r"C:\My talks\a&b.wav"]) == r'replay "C:\My talks\a&b.wav"'


def test_on_windows_a_folder_loses_all_but_its_owners_rights(monkeypatch, tmp_path):
    commands, user = [], "S-1-5-21-1004336348-1177238915-682003330-1001"

    def run(words, **_):
        commands.append([*words])
        table = b"Benutzername SID\r\n====== ===\r\npc\\j\x81rgen " + user.encode() + b"\r\n"
        return subprocess.CompletedProcess(words, 0, table if words[0] == "whoami" else b"")

    monkeypatch.setattr(layout.sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(layout, "_windows_owners", layout._windows_owners.__wrapped__)
    layout.Folder(tmp_path / "o")
    grants = "*S-1-3-4:(OI)(CI)F", f"*{user}:(OI)(CI)F"
    assert commands[1:] == [["icacls", tmp_path / "o", "/grant:r", *grants, "/inheritance:r"]]


def test_names_in_the_other_order_swap_nobody(run, tmp_path):
    path = write_conversation(tmp_path / "c.rttm", conversation(30), ("Caller", "AGENT"))
    plain = livedialog.analyze(path).summary["speakers"]
    assert run("replay", path, "--names", "agent,caller", "--speed", "max", "--out", "o")[0] == 0
    named = read_json(Path("o/summary.json"))["speakers"]
    assert [(name, own["talk_s"]) for name, own in named.items()] == [
        ("agent", plain["AGENT"]["talk_s"]),
        ("caller", plain["Caller"]["talk_s"]),
    ]


def test_the_api_takes_lists_a_rate_as_text_and_a_bare_model(demo_audio):
    audio = demo_audio[:80_000] / 32768
    usual = livedialog.analyze(audio, rate=16000, models=["setting"]).summary
    model = livedialog.load_model("setting")
    assert livedialog.analyze(audio.tolist(), rate="16000", models=model).summary == usual
    for wrong in (
        {"rate": "fast"},
        {"rate": 16000, "models": [3]},
        {"rate": 16000, "start_s": "x"},
    ):
        with pytest.raises(livedialog.InputError):
            livedialog.analyze(audio, **wrong)


def test_the_api_heeds_or_refuses_record_and_mic_offset_ms(demo_wav, tmp_path):
    livedialog.analyze(demo_wav, record=True, out=tmp_path / "o")
    assert soundfile.info(tmp_path / "o" / "audio.wav").duration == 40
    assert livedialog.analyze(demo_wav, mic_offset_ms=500).summary["missing_s"] == 0.5
    for ignored in ({"record": True}, {"mic_offset_ms": 500}):
        with pytest.raises(livedialog.InputError):
            livedialog.Monitor(**ignored)
