import json

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from livedialog.errors import InputError
from livedialog.models.model_files import BUILTIN_FOLDER, read_model
from livedialog.models.role_features import Casting, Meeting
from livedialog.models.role_model import METHODS
from livedialog.training.corpus import read_team
from livedialog.training.role_fitting import cross_validate
from livedialog.turns.activity import MISSING, speaks
from livedialog.turns.timings import Timings
from recipes import corpora
from simulation.dialogs import Voice
from tests.helpers import activities, write_conversation

MODEL = read_model("roles")


def chaired(speakers, chair, seed=0, turn_s=4):
    """A synthetic meeting: the chair opens, hands the floor to each one in turn, and closes."""
    random = np.random.default_rng(seed)
    others = [speaker for speaker in range(speakers) if speaker != chair]
    order = (
        [chair] * 5 + [s for o in random.choice(others, 15) for s in (o, o, chair)] + [chair] * 5
    )
    states = np.ravel([(1 << speaker, 0) for speaker in order])
    seconds = random.uniform(0.5, 1.5, len(states)) * np.where(states, turn_s, 0.6)
    return states.repeat((seconds * 100).astype(int)).astype(np.int16)


def meeting_of(activity, speakers=4):
    return Meeting(Timings.from_activity("meeting", "ABCDEF"[:speakers], activity))


def test_casts_follow_the_roles_that_were_seen():
    assert len(Casting(tuple("abcd"), (True,) * 4, (False,) * 4).casts(4)) == 24
    chair = Casting(("chair", "member"), (True, True), (False, True))
    assert chair.casts(3).tolist() == [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
    with pytest.raises(InputError, match="720"):
        Casting(tuple("abc"), (True,) * 3, (True,) * 3).casts(15)


@settings(max_examples=10)
@given(
    activities(states=(*range(16), MISSING)), st.permutations(range(4)), st.sampled_from([*METHODS])
)
def test_the_order_of_speakers_does_not_matter(activity, order, method):
    meeting = meeting_of(np.concatenate((activity, np.ones(3000, np.int16))))
    found = MODEL.assign([meeting], method).probability
    shuffled = MODEL.assign([Meeting(meeting.timings.pick(order))], method).probability
    np.testing.assert_allclose(shuffled, found[order], atol=1e-6)
    np.testing.assert_allclose([found.sum(axis=0), found.sum(axis=1)], 1)


def test_the_command_names_the_chair_and_warns_of_a_short_meeting(run, tmp_path):
    status, out, _ = run(
        "roles", write_conversation(tmp_path / "m.rttm", chaired(4, 2, turn_s=2), "WXYZ"), "--json"
    )
    found = json.loads(out)
    assert (status, found["roles"]["Y"]) == (0, "PM")
    assert sorted(found["roles"].values()) == ["ID", "ME", "PM", "UI"]
    assert sum(found["probabilities"]["W"].values()) == pytest.approx(1, abs=1e-4)
    assert sum(found["influence"]["W"].values()) == pytest.approx(1, abs=1e-4)
    assert "doubt" in found["warnings"][0]


def test_a_recording_with_a_channel_a_person_works(run):
    activity, random = chaired(4, 1, turn_s=0.8).repeat(80), np.random.default_rng(0)
    voices = [
        Voice(100 + 40 * s).sing(len(activity), 8000, random) * speaks(activity, s)
        for s in range(4)
    ]
    soundfile.write(
        "m.wav", np.transpose(voices) + random.normal(0, 1e-3, (len(activity), 4)), 8000
    )
    status, out, _ = run("roles", "m.wav", "--names", "w,x,y,z")
    assert status == 0
    assert out.splitlines()[2].split()[:2] == ["x", "PM"]


def test_several_meetings_are_matched_by_name(tmp_path):
    first = write_conversation(tmp_path / "a.rttm", chaired(4, 0), "WXYZ")
    second = write_conversation(tmp_path / "b.rttm", chaired(4, 3, seed=1), "ZYXW")
    meetings = read_team([first, second])
    alone, both = (MODEL.assign(some) for some in (meetings[:1], meetings))
    assert MODEL.classes[both.cast[0]] == "PM"
    assert both.probability[0].max() > alone.probability[0].max()


def test_users_train_roles_that_several_people_share(run, tmp_path):
    rows = ["dialog_id,speaker,role"]
    for index in range(8):
        names, chair = "ABCD"[: 3 + index % 2], index % 3
        write_conversation(
            tmp_path / f"data/m{index}.rttm", chaired(len(names), chair, index), names
        )
        rows += [f"m{index},{n},{'chair' if n == names[chair] else 'Member'}" for n in names]
    (tmp_path / "data/speakers.csv").write_text(
        "\n".join(rows).replace("m7,A,Member", "m7,A,member")
    )
    status, out, _ = run("roles", "data", "--train", "--out", "own.json")
    assert status == 0
    assert "default: 100.0%" in out
    new = write_conversation(tmp_path / "new.rttm", chaired(6, 4, seed=99), "ABCDEF")
    found = json.loads(run("roles", new, "--model", "own.json", "--json")[1])
    assert found["roles"] == dict.fromkeys("ABCDF", "Member") | {"E": "chair"}
    assert run("roles", new, "--model", "own.json", "--method", "permutations")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("three.rttm",), "do not fit 3 speakers"),
        (("short.rttm",), "at least 30 s"),
        (("four.rttm", "three.rttm"), "different speakers"),
        (("four.rttm", "--recording", "other"), "no recording 'other'"),
        (("four.rttm", "--model", "style"), "no model of roles"),
        (("four.rttm", "--names", "a,b"), "4 different names"),
        (("four.rttm", "--out", "m.json"), "go with --train"),
        ((".", "--train", "--out", "m.json"), "at least 5 groups"),
    ],
)
def test_wrong_input_gets_one_line(run, tmp_path, arguments, message):
    write_conversation(tmp_path / "three.rttm", chaired(3, 0), "ABC")
    write_conversation(tmp_path / "four.rttm", chaired(4, 0), "ABCD")
    write_conversation(
        tmp_path / "short.rttm", np.repeat([1, 2, 4, 8], 300).astype(np.int16), "ABCD"
    )
    status, out, error = run("roles", *arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not (tmp_path / "m.json").exists()


def test_a_hand_broken_file_is_refused(tmp_path):
    document = json.loads((BUILTIN_FOLDER / "roles.json").read_text("utf-8"))
    document["conditional_logit"]["weights"].pop()
    (tmp_path / "roles.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="weights"):
        read_model(tmp_path / "roles.json")


def test_roles_are_told_in_held_out_teams_of_ami(shared_data):
    meetings = corpora.split(corpora.ami(shared_data), "train", "dev")
    accuracy = cross_validate(meetings, Casting.seen_in(meetings), "default").accuracy
    assert accuracy > 0.55  # chance is 0.25
