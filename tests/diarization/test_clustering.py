"""Who is who, on pieces of made-up voices."""

import pickle

import numpy as np
import pytest

from livedialog.diarization.attribution import Cast
from livedialog.diarization.clustering import posteriors, unit
from livedialog.diarization.networks import DIMENSIONS
from livedialog.diarization.offline import diarize, relabel
from livedialog.diarization.online import Tracker
from livedialog.diarization.pieces import LINK_LAGS, NO_PIECES, NOBODY, PIECE, Heard
from livedialog.findings import SURE, Aspect
from livedialog.turns.activity import EXCLUDED

STEP = 150  # frames: four pieces and a pause
AXES = np.eye(DIMENSIONS)
VOICES = dict(zip("abcdrk", AXES, strict=False))  # r is a radio, 35 dB down, and k a child
VOICES["m"] = unit(AXES[0] + AXES[1])  # midway between a and b
VOICES["t"] = 0.6 * AXES[1] + 0.8 * AXES[8]  # a, in a tone that is nearer to b
PAIR, UNNAMED = Cast(2), Cast()


def steps(script, links=True):
    """A step for each letter. With `links`, the segmentation tells the voices apart too."""
    rng, found = np.random.default_rng(len(script)), []
    for step, letter in enumerate(script):
        pieces = np.zeros(4, PIECE)
        pieces["start"], pieces["frames"] = step * STEP + 30 * np.arange(4), 30
        pieces["vector"] = VOICES[letter] + rng.normal(0, 0.12, (4, DIMENSIONS))
        pieces["stay"], pieces["youth"] = (0.6, 0.98, 0.98, 0.98), letter == "k"
        then = np.array([*script])[((pieces["start"][:, None] + 15 - LINK_LAGS) // STEP).clip(0)]
        pieces["links"] = np.where(then == letter, 1, -1) * (links and letter not in "mt")
        pieces["known"] = pieces["speaker"] = NOBODY
        pieces["peak_db"] = -35 * (letter == "r")
        counts = (np.arange(STEP) < 120).astype(np.int8)
        found.append(Heard(step * STEP, counts, pieces, NO_PIECES))
    return found


def heard(script, links=True):
    parts = steps(script, links)
    counts, pieces = (np.concatenate([getattr(s, f) for s in parts]) for f in ("counts", "pieces"))
    return Heard(0, counts, pieces, NO_PIECES)


def spelt(activity):
    return "".join(
        {0: ".", 1: "A", 2: "B", 4: "C", 8: "D", EXCLUDED: "x"}[s] for s in activity[60::STEP]
    )


def by_kind(findings):
    return {finding.kind: finding for finding in findings}


def in_a_file(script, cast=PAIR, **hints):
    found = diarize(heard(script), cast, **hints)
    return spelt(found.activity), by_kind(found.findings)


def live(script, cast=PAIR, enrolled="", tracker=None):
    tracker = tracker or Tracker(cast)
    for speaker, letter in enumerate(enrolled):
        tracker.enrol(speaker, heard(letter * 4).pieces)
    activity = np.concatenate([tracker.push(step) for step in steps(script)])
    tracker.review()
    return spelt(activity), by_kind(tracker.findings)


both_ways = pytest.mark.parametrize("label", [in_a_file, live])


@both_ways
def test_whoever_speaks_first_is_the_first_person_and_that_is_said(label):
    labels, findings = label("bbaab" * 6)
    assert labels == "AABBA" * 6
    assert findings.keys() == {"one_microphone", "first_speaker"}
    assert 0 < findings["one_microphone"].share_error < 0.1


@both_ways
@pytest.mark.parametrize("cast", [PAIR, UNNAMED])
def test_one_voice_stays_one_person_whatever_the_names(label, cast):
    labels, findings = label("a" * 40, cast)
    assert (labels, [*findings]) == ("A" * 40, ["one_microphone", "one_voice"])


@both_ways
def test_someone_who_says_little_is_found(label):
    script = "a" * 30 + "bb" + "a" * 30
    assert label(script)[0] == script.upper()


@both_ways
@pytest.mark.parametrize("script", ["aabbcc", "aabbccdd"])
def test_three_or_four_named_people_are_told_apart(label, script):
    assert label(script * 5, Cast(len(script) // 2))[0] == script.upper() * 5


@pytest.mark.parametrize("script", ["aabb", "aabbcc", "aabbccdd"])
def test_without_names_the_voices_are_counted(script):
    assert in_a_file(script * 6, UNNAMED)[0] == script.upper() * 6


def test_a_named_person_who_never_speaks_is_said_to_be_absent():
    labels, findings = in_a_file("aabb" * 10, Cast(3))
    assert (labels, findings["fewer_voices"].speaker) == ("AABB" * 10, 2)


@both_ways
def test_a_voice_that_nobody_named_is_left_out_and_voids_nothing(label):
    labels, findings = label("aabb" * 8 + "c" * 8 + "ab" * 8)
    assert labels[:32] + labels[36:] == "AABB" * 8 + "x" * 4 + "AB" * 8
    assert "is left out" in findings["other_voice"].text
    assert not any(Aspect.SPEAKERS in finding.voids for finding in findings.values())


@both_ways
def test_a_voice_in_the_background_is_nobody(label):
    assert label("aabb" * 8 + "rrab")[0] == "AABB" * 8 + "..AB"


@both_ways
@pytest.mark.parametrize("script", ["kkaa", "aakk"])
def test_the_child_is_known_by_voice_whoever_speaks_first(label, script):
    labels, findings = label(script * 6, Cast(2, child=1))
    assert labels == script.replace("k", "B").upper() * 6
    assert "first_speaker" not in findings


def test_a_persons_word_outweighs_the_youth_of_a_voice():
    assert in_a_file("kkaa" * 6, Cast(2, child=1), moments=[(0, 0)])[0] == "AABB" * 6


def test_like_voices_widen_the_interval_until_figures_are_withheld_and_the_split_stays(monkeypatch):
    errors, withheld = [], []
    for apart in np.geomspace(3, 0.2, 14):
        monkeypatch.setitem(VOICES, "u", unit(AXES[0] + apart * AXES[9]))
        found = diarize(heard("aauu" * 8, links=False), PAIR)
        findings = by_kind(found.findings)
        errors.append(findings["one_microphone"].share_error)
        withheld += [spelt(found.activity)] * ("voices_alike" in findings)
    assert min(errors) < 0.1 < 0.3 < max(errors)
    assert withheld[0] == "AABB" * 8


def test_a_stretch_that_could_be_either_persons_has_a_low_confidence():
    between = heard("aabb" * 5 + "m" + "aabb" * 5)
    between.pieces["vector"][80:84] = VOICES["m"]
    between.pieces["frames"][80:84] = 5
    between.pieces["stay"][[80, 84]] = 0.5
    rows = diarize(between, PAIR).stretches
    assert [row[0] for row in rows if row[2] < SURE] == [20 * STEP / 100]


def test_the_posteriors_are_those_of_summing_over_all_paths():
    pieces = heard("ab").pieces[2:6]
    pieces["frames"], voices = 3, unit(AXES[:3])
    alone = np.array([posteriors(pieces[[n]], voices)[0] for n in range(4)])
    paths = np.indices((3,) * 4).reshape(4, -1).T
    stay = pieces["stay"][1:]
    chances = np.where(np.diff(paths) == 0, stay, (1 - stay) / 2).prod(axis=1)
    chances = chances * alone[np.arange(4), paths].prod(axis=1)
    expected = [np.bincount(column, chances) / chances.sum() for column in paths.T]
    assert posteriors(pieces, voices) == pytest.approx(np.array(expected), abs=1e-5)


def test_a_moment_of_either_person_names_both():
    assert in_a_file("aabb" * 5, moments=[(0, 2 * STEP)])[0] == "BBAA" * 5
    assert in_a_file("aabb" * 5, moments=[(1, 2 * STEP)])[0] == "AABB" * 5


def test_a_moment_of_someone_who_says_little_does_not_give_them_the_rest():
    assert in_a_file("a" * 20 + "b" + "a" * 5, moments=[(0, 20 * STEP)])[0] == "B" * 20 + "ABBBBB"


def test_two_names_for_one_voice_leave_the_people_unknown():
    findings = in_a_file("aabb" * 5, moments=[(0, 0), (1, STEP)])[1]
    assert any(Aspect.SPEAKERS in finding.voids for finding in findings.values())


def test_a_rough_transcript_names_the_voices_and_moves_no_label():
    rough = [(1 - n % 2, 2 * n * STEP + 70, 2 * (n + 1) * STEP + 70) for n in range(10)]
    assert in_a_file("aabb" * 5, rough=rough)[0] == "BBAA" * 5


def corrected(script, labels, known):
    labels = np.repeat([1 << "AB".index(letter) for letter in labels], STEP).astype(np.int16)
    spans = [(speaker, step * STEP, (step + 1) * STEP) for speaker, step in known]
    for speaker, start, stop in spans + relabel(heard(script), PAIR, labels, spans)[0]:
        labels[start:stop] = 1 << speaker
    return spelt(labels)


def test_one_correction_splits_two_people_who_were_taken_for_one():
    assert corrected("aabb" * 6, "A" * 24, [(1, 2)]) == "AABB" * 6


def test_a_correction_carries_over_to_speech_that_sounds_like_it():
    assert corrected("aabbt" * 6, "AABBB" * 6, [(0, 4)]) == "AABBA" * 6


def test_a_correction_against_the_voices_swaps_nobody():
    assert corrected("aabb" * 8, "AABB" * 8, [(1, 0)]) == "BABB" + "AABB" * 7


def test_enrolment_names_the_people_whoever_speaks_first():
    labels, findings = live("bbaab" * 4, enrolled="ab")
    assert (labels, [*findings]) == ("BBAAB" * 4, ["one_microphone"])
    assert live("b" * 40, enrolled="ab")[0] == "B" * 40
    assert live("bbaab" * 4, enrolled="a")[0] == "BBAAB" * 4


def test_one_person_enrolled_twice_is_not_two():
    labels, findings = live("a" * 30, enrolled="aa")
    assert len(set(labels)) == 1 or "voices_alike" in findings


def test_memory_is_bounded_and_a_long_silence_forgets_nobody(monkeypatch):
    monkeypatch.setattr("livedialog.diarization.online._REMEMBERED", 120)
    monkeypatch.setattr("livedialog.diarization.online._MOST_STRETCHES", 20)
    sizes = []
    for silence in (60, 120):
        script, tracker = "aabb" * 8 + "a" * silence + "bbaa", Tracker(PAIR)
        assert live(script, tracker=tracker)[0] == script.upper()
        sizes.append(len(pickle.dumps(tracker)))
    assert sizes[1] < 1.05 * sizes[0]
