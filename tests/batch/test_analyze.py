import gc
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from livedialog.session.run import Session
from livedialog.store.transactions import locked
from tests.helpers import conversation, read_json, read_rows, wait_for, write_conversation


@pytest.fixture
def corpus(tmp_path):
    for seed, name in enumerate(("monday/talk", "tuesday/talk", "tuesday/talk-2")):
        write_conversation(tmp_path / "corpus" / f"{name}.rttm", conversation(30 + seed, seed))
    (tmp_path / "corpus" / "notes.txt").write_text("not a recording")
    return tmp_path / "corpus"


def table(out="out"):
    return {row["recording"]: row for row in read_rows(Path(out) / "sessions.csv")}


def many_recordings(tmp_path, names):
    talk = write_conversation(tmp_path / "one" / "id.rttm", conversation(60)).read_text()
    parts = (talk.replace(" id ", f" {name} ") for name in names)
    (tmp_path / "all.rttm").write_text("".join(parts))
    return tmp_path / "all.rttm"


@pytest.mark.parametrize("jobs", [1, 2])
def test_equal_names_are_kept_apart_and_a_bad_file_stops_nothing(run, corpus, jobs):
    (corpus / "broken.wav").write_text("not audio" * 30)
    assert run("analyze", corpus, "--out", "out", "--jobs", jobs)[0] == 1
    rows = table()
    durations = {name: row["duration_s"] for name, row in rows.items()}
    assert durations == {
        "broken": "",
        "monday_talk": "30.0",
        "tuesday_talk": "31.0",
        "talk-2": "32.0",
    }
    assert "broken.wav" in rows["broken"]["error"]
    assert not Path("out/broken").exists()
    talk = read_json(Path("out/monday_talk/summary.json"))["speakers"]["A"]["talk_s"]
    assert float(rows["monday_talk"]["a.talk_s"]) == talk


def test_a_second_run_redoes_only_what_changed(run, corpus):
    run("analyze", corpus, "--out", "out", "--jobs", 1)
    Path("out/monday_talk/report.html").write_text("mine")
    write_conversation(corpus / "monday" / "talk.rttm", conversation(20))
    write_conversation(corpus / "earlier" / "talk.rttm", conversation(10))
    Path("out/talk-2/summary.json").unlink()
    assert "3 analysed, 1 unchanged" in run("analyze", corpus, "--out", "out", "--jobs", 1)[1]
    assert [table()[f"{day}_talk"]["duration_s"] for day in ("monday", "earlier")] == [
        "20.0",
        "10.0",
    ]
    assert Path("out/monday_talk/report.html").read_text() == "mine"
    assert "0 unchanged" in run("analyze", corpus, "--out", "out", "--jobs", 1, "--end", 5)[1]


def test_finished_sessions_do_not_stay_in_memory(run, corpus):
    gc.collect()
    before = sum(type(each) is Session for each in gc.get_objects())
    run("analyze", corpus, "--out", "out", "--jobs", 1)
    assert sum(type(each) is Session for each in gc.get_objects()) <= before


def test_a_folder_that_is_not_ours_is_refused(run, corpus):
    Path("out").mkdir()
    Path("out/sessions.csv").write_text("mine")
    assert run("analyze", corpus, "--out", "out")[0] == 2
    assert Path("out/sessions.csv").read_text() == "mine"


def test_a_lone_bad_file_is_wrong_input(run):
    Path("broken.wav").write_text("not audio" * 30)
    assert run("analyze", "broken.wav", "--out", "out")[0] == 2
    assert not Path("out").exists()


def test_rttm_ids_name_the_folders_and_stay_inside(run, tmp_path):
    source = many_recordings(tmp_path, ["first", "../up", "=1+1", "sessions.csv", "aux"])
    status, printed, _ = run("analyze", source, "--out", "out", "--jobs", 1, "--json")
    assert (status, len(json.loads(printed)["sessions"])) == (0, 5)
    assert list(table()) == ["first", "_._up", "'=1+1", "sessions.csv-2", "aux_"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    "refusal", [("--start", 999), ("--phases", "late.csv"), ("--names", "a,b,c")]
)
def test_a_redo_that_is_refused_keeps_the_good_results(run, corpus, refusal):
    Path("late.csv").write_text("name,start\nplay,999")
    run("analyze", corpus / "monday", "--out", "out")
    before = contents("out")
    assert run("analyze", corpus / "monday", "--out", "out", *refusal)[0] == 2
    assert contents("out") == before


def test_a_redo_that_breaks_off_keeps_the_good_results(run, corpus, monkeypatch):
    run("analyze", corpus, "--out", "out", "--jobs", 1)
    before = contents("out/talk-2")
    monkeypatch.setattr("livedialog.session.run.Session.summary", lambda session: 1 / 0)
    assert run("analyze", corpus, "--out", "out", "--jobs", 1, "--end", 9)[0] == 1
    assert contents("out/talk-2") == before
    assert (table()["talk-2"]["status"], list(Path("out").glob(".*.new"))) == ("error", [])


def test_no_old_report_stays_beside_new_results(run, corpus):
    run("analyze", corpus, "--out", "out", "--jobs", 1)
    for name in ("talk-2", "monday_talk"):
        assert run("report", f"out/{name}")[0] == 0
    shutil.copy("out/talk-2/report.html", "out/report.html")
    run("analyze", corpus, "--out", "out", "--jobs", 1)
    assert len(list(Path("out").rglob("report.html"))) == 3
    write_conversation(corpus / "tuesday" / "talk-2.rttm", conversation(20))
    run("analyze", corpus, "--out", "out", "--jobs", 1)
    assert list(Path("out").rglob("report.html")) == [Path("out/monday_talk/report.html")]


def test_other_phases_and_a_changed_file_in_a_zoom_folder_are_noticed(run, demo_audio):
    people = Path("zoom/Audio Record")
    people.mkdir(parents=True)
    for side, name in enumerate(("audioAnna11234567890.wav", "audioBen21234567890.wav")):
        soundfile.write(people / name, demo_audio[:160_000, side], 16000)
    command = ("analyze", "zoom", "--out", "out", "--phases", "phases.csv")
    counts = []
    for start, side in ((0, None), (0, None), (2, None), (2, 1)):
        Path("phases.csv").write_text(f"name,start\nplay,{start}")
        if side:
            soundfile.write(people / name, demo_audio[:170_000, side], 16000)
        counts.append(run(*command)[1][:10])
    assert counts == ["1 analysed", "0 analysed", "1 analysed", "1 analysed"]


@pytest.mark.parametrize("held", ["sessions.csv", "talk-2/turns.csv"])
def test_a_table_that_excel_holds_gets_advice_and_nothing_is_lost(run, corpus, monkeypatch, held):
    run("analyze", corpus, "--out", "out", "--jobs", 1)
    before, really_open = contents("out/talk-2"), Path.open

    def refuse(path, mode="r", *arguments, **options):
        if path.as_posix().endswith(f"out/{held}") and "+" in mode:
            raise PermissionError(13, "Permission denied")
        return really_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", refuse)
    status, _, errors = run("analyze", corpus, "--out", "out", "--jobs", 1, "--end", 9)
    assert (status, "close it in Excel" in errors) == (1, True)
    assert contents("out/talk-2") == before


def test_a_users_own_table_in_the_output_is_not_replaced(run, corpus):
    run("analyze", corpus / "monday", "--out", "out")
    Path("out/phases.csv").write_text("name,start\nplay,0")
    assert run("analyze", corpus / "monday", "--out", "out")[0] == 2
    assert Path("out/phases.csv").read_text() == "name,start\nplay,0"


def test_a_second_run_is_kept_out_and_ending_the_first_ends_its_workers(run, tmp_path):
    source = many_recordings(tmp_path, [f"call{n}" for n in range(200)])
    command = [sys.executable, "-m", "livedialog", "analyze", source, "--out", "out", "--jobs=2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
        try:
            wait_for(lambda: list(Path("out").glob("*/summary.json")))
            status, _, errors = run("analyze", source, "--out", "out")
        finally:
            first.terminate()
        first.communicate(timeout=60)  # the pipe closes with the last worker
    assert (status, "another analyze is writing" in errors) == (2, True)
    assert len(list(Path("out").glob("*/summary.json"))) < 200
    with locked(Path("out"), patience_s=10):  # raises if a worker still holds it
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="Dask's workers time out under Wine")
def test_a_dask_cluster_finishes_although_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    source, out = many_recordings(tmp_path, [f"call{n}" for n in range(60)]), tmp_path / "out"
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(n_workers=0, protocol="tcp", **options) as cluster:
        address = cluster.scheduler_address
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        worker += [
            "--no-nanny",
            "--no-dashboard",
            "--host=127.0.0.1",
            f"--local-directory={tmp_path}",
        ]
        analyze = ["analyze", source, "--out", out, "--scheduler", address]
        processes = [
            subprocess.Popen(worker),
            subprocess.Popen([sys.executable, "-m", "livedialog", *analyze]),
        ]
        try:
            wait_for(lambda: list(out.glob("*/session.json")))
            processes[0].kill()
            assert len(list(out.glob("*/summary.json"))) < 60
            processes.append(subprocess.Popen(worker))
            assert processes[1].wait(120) == 0
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert [row["status"] for row in table(out).values()] == ["ok"] * 60
