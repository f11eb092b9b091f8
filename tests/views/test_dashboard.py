"""The dashboard in a real terminal, and its layout at any size."""

import re
import shutil
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livedialog.inputs.opening import open_recording
from livedialog.inputs.recording import Selection
from livedialog.session.config import configure, set_up
from livedialog.session.start import replaying
from livedialog.views.dashboard import Dashboard
from livedialog.views.panels import ASCII, line_width
from livedialog.views.terminal import Terminal as Output
from livedialog.views.wording import without_options
from tests.helpers import conversation, drawn, read_json, read_rows, wait_for, write_conversation
from tests.terminal import Terminal
from tests.views.helpers import change_metadata

NAMES = str.maketrans("", "", "話し手")
needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")


@needs_tmux
def test_the_demo_answers_keys_survives_resizing_and_restores_the_terminal(tmp_path):
    with closing(Terminal(tmp_path)) as terminal:
        terminal.start("demo", "--speed", 4, "--names", "[bold]A,B", "--out", "out")
        screen = terminal.wait_for("● speaking")
        for words in ("REPLAY 4x", "audio is not stored", "[bold]A", "Timeline", "q quit"):
            assert words in screen
        terminal.press("m", "n", "t", "q", "é", "x", "BSpace", "Enter", "+")
        terminal.wait_for("REPLAY 8x")
        terminal.wait_for("because of")
        terminal.press("Space")
        terminal.wait_for("PAUSED")
        terminal.press("v")
        terminal.wait_for("Page 1 of")
        terminal.press("v")
        terminal.tmux("resize-window", "-x", 20, "-y", 5)
        terminal.tmux("resize-window", "-x", 160, "-y", 45)
        wait_for(lambda: "q quit" in terminal.screen().splitlines()[44])
        assert "brief words" in terminal.screen()
        # At another size than the first, tmux spills the alternate screen into the normal one.
        terminal.tmux("resize-window", "-x", 80, "-y", 24)
        wait_for(lambda: "q quit" in terminal.screen().splitlines()[23])
        terminal.press("q")
        screen = terminal.wait_for("status 0\n icanon")
    assert "Session folder: out" in screen
    assert "Timeline" not in screen
    assert read_json(tmp_path / "out" / "session.json")["ended"] == "quit"
    rows = read_rows(tmp_path / "out" / "turns.csv")
    assert [row["detail"] for row in rows if row["kind"] == "marker"] == ["", "qé"]
    assert len(read_json(tmp_path / "out" / "summary.json")["phases"]) == 2


@needs_tmux
def test_a_terminal_without_unicode_gets_ascii_and_ctrl_c_ends_cleanly(tmp_path):
    with closing(Terminal(tmp_path, PYTHONIOENCODING="ascii", NO_COLOR="1")) as terminal:
        terminal.start("demo", "--speed", 4, "--out", "out")
        assert terminal.wait_for("* speaking").isascii()
        terminal.press("C-c")
        terminal.wait_for("Session folder: out")
    assert read_json(tmp_path / "out" / "session.json")["ended"] == "SIGINT"


def watched(source, **flags):
    """The dashboard at the end of a replay, with its matrices made."""
    recording = open_recording([source], Selection())
    setup = set_up(configure(None, flags, recording, None))
    with replaying(recording, Selection(), setup, watched=True) as session:
        board = Dashboard(session, False)
        board.press("v")
        session.run(board)
    return board


def laid_out(board, width, height, page=None):
    board.page = page
    return board.lit(board.layout(width, height))


def screen(board, width=78, height=24, page=None):
    lines = laid_out(board, width, height, page)
    return "\n".join("".join(words for words, _ in line) for line in lines)


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = tmp_path_factory.mktemp("two") / "talk.rttm"
    return write_conversation(path, conversation(200), ("Ann", "Bob"))


@pytest.fixture(scope="module", params=[(2, ""), (2, "parent-child"), (6, "mediation")])
def shown(request, demo_wav, tmp_path_factory):
    count, preset = request.param
    source, names = demo_wav, ["話し手" * 20, "\x1b[2Jb", *"CDEF"][:count]
    if count > 2:
        source = tmp_path_factory.mktemp("six") / "talk.rttm"
        write_conversation(source, conversation(90, speakers=6), "ABCDEF")
    return watched(source, names=names, preset=preset)


@given(st.integers(-1, 250), st.integers(1, 80), st.none() | st.integers(0, 5), st.booleans())
def test_the_layout_fits_any_terminal(shown, width, height, page, ascii_only):
    shown.ascii_only = ascii_only
    lines, words = laid_out(shown, width, height, page), screen(shown, width, height, page)
    assert words.translate(ASCII).translate(NAMES).isascii() or not ascii_only
    assert len(lines) == height
    assert not any("\x1b" in words for line in lines for words, _ in line)
    if width >= 78:
        assert [line for line in lines if line_width(line) > width] == []


def test_without_a_preset_it_shows_who_speaks_the_classes_and_the_influence(talk):
    words = screen(watched(talk))
    for part in ("share of the talk", "now resembles", "because of", "Ann responds to", "Timeline"):
        assert part in words
    assert "flat (no dispute)" in words
    assert "±" not in words and not re.search(r"-\d", words)


def test_the_matrices_stand_beside_the_leading_class(talk):
    board = watched(talk)
    words = screen(board, page=0)
    assert re.search(r"This session ─+ +conflict: \w+", words) and "Θ" in words
    assert "Bob after Ann" in screen(board, page=-1)


def test_with_a_preset_it_shows_the_goals_and_only_their_models(talk):
    coaching, mediation = (watched(talk, preset=name) for name in ("coaching", "mediation"))
    assert "resembles" not in screen(coaching, 150, 60) and "Ann talks" in screen(coaching)
    assert "conflict" in screen(mediation, 150, 60) and "setting" not in screen(mediation, 150, 60)
    assert re.match(r"Ann talks: \d\d% .", screen(coaching, 20, 1))


def test_it_leaves_out_what_cannot_be_measured(talk, run, tmp_path):
    run("replay", talk, "--speed", "max", "--out", "talk")
    finding = {"kind": "mono", "text": "Mono", "advice": "use --mic", "voids": ["overlap", "gaps"]}
    folder = change_metadata(tmp_path / "talk", findings=[finding])
    assert "patience" not in screen(watched(folder, preset="coaching"))
    words = screen(watched(folder), 200, 60)
    assert re.search(r"share of the talk +longest turn +turns\n", words)
    assert "Influence" not in words and "cannot be measured" not in words
    assert "! Mono: use --mic" in words and without_options("Mono: use --mic") == "Mono"


def test_long_names_that_begin_alike_stay_apart_and_leave_room_in_titles(talk):
    words = screen(watched(talk, preset="coaching", names=["visit_01_doctor", "visit_01_patient"]))
    assert "…doctor talks" in words and "\n…patient" in words


@pytest.mark.parametrize("is_call", [False, True])
def test_only_a_call_begins_with_a_reminder_of_consent(talk, capfd, is_call):
    recording = open_recording([talk], Selection())
    setup = set_up(configure(None, {}, recording, None))
    with replaying(recording, Selection(), setup) as session:
        session.source.parts[0]["far_end"] = is_call
        Output(as_json=False, light=False, stores_audio=False).present(session)
    assert capfd.readouterr().out.count("make sure that the others know") == is_call


def test_the_closing_summary_says_nothing_twice_and_names_the_next_command(talk, run):
    output = run("replay", talk, "--speed", "max", "--preset", "coaching", "--out", "my talk")[1]
    closing = output[output.index("3:20 of conversation") :].splitlines()
    share = re.search(r"Ann talks: (\d+%)", output[output.index("goal: ") :])[1]
    assert len(closing) <= 9 and f"Ann: {share}" not in "".join(closing)
    assert re.search("livedialog report .my talk.$", closing[-1])


def test_a_goal_that_is_met_in_total_says_if_it_is_missed_lately(tmp_path):
    early, late = drawn("#.....", ".#####"), drawn("#####.", ".....#")
    talk = np.concatenate((np.tile(early, 200), np.tile(late, 70))).repeat(100)
    path = write_conversation(tmp_path / "talk.rttm", talk, ("Coach", "Client"))
    assert re.search(r"Good balance.*\nbut lately \d\d%", screen(watched(path, preset="coaching")))
