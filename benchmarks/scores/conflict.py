"""`conflict` through its running scorer, on debates and corpora that its model never saw."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.papers.markdown import table
from benchmarks.scores.baselines import held_out_scores
from benchmarks.scores.hearing import through_a_room
from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND, MAX_SPEAKERS, no_spans
from livedialog.models.conflict import RULES, WINDOW_S, ConflictModel
from livedialog.training.study import Example
from livedialog.turns.activity import Activity, letters
from livedialog.turns.timings import Timings
from recipes.conflict.clips import (
    CLEAR,
    DEBATES,
    FRAMES,
    FRIENDLY,
    Clip,
    training_clips,
    with_pauses,
)
from recipes.conflict.fitting import Measured
from recipes.corpora import dialogs, minutes_of

_AUDIO = "audio"
_CALM_CLIPS = 100  # rendered, beside all that are clearly disputes
_HOLD_S = 2  # of the mediation preset's alert
_QUARRELS = 200


def report(data: Path) -> str:
    clips = training_clips(data)
    measured = Measured.of(clips)
    fold, models = np.zeros(len(clips), int), []
    for tested, model in measured.by_debate():
        fold[tested] = len(models)
        models.append(model)
    rated = np.flatnonzero(measured.source == DEBATES)
    rating = measured.rating[rated]
    calm = np.random.default_rng(0).choice(rated[rating < -CLEAR], _CALM_CLIPS, replace=False)
    spoken = [*rated[rating > CLEAR], *calm]
    tests = [clips[each] for each in rated] + [_spoken(clips[each], data, each) for each in spoken]
    fold = fold[[*rated, *spoken]]
    ours = np.array([_overall(models[f], c.timings) for c, f in zip(tests, fold, strict=True)])
    minutes = {corpus: minutes_of(data, corpus, seed=1) for corpus in FRIENDLY}
    halves = [
        Clip(replace(m, frames=min(m.frames, FRAMES)), c) for c in FRIENDLY for m in minutes[c]
    ]
    theirs = _baselines(tests, fold, halves)
    # Each baseline's threshold lets it catch as many clear disputes from timings as we do.
    clear = np.flatnonzero(rating > CLEAR)
    missed = np.mean(ours[clear] <= 0.5)
    matched = {name: odds - np.quantile(odds[clear], missed) for name, odds in theirs.items()}
    source = np.array([clip.source for clip in tests + halves])
    alarms = {
        name: {c: np.mean(o[source == c] > 0) for c in FRIENDLY} for name, o in matched.items()
    }
    parts = (
        _debates(tests, ours - 0.5, {name: odds[: len(tests)] for name, odds in matched.items()}),
        _friends(measured, minutes, alarms),
        _delays(data, tests, fold, models),
        _methods(tests[: len(rated)], {"`conflict`": ours - 0.5, **theirs}),
    )
    return "\n\n".join(parts)


def _spoken(clip: Clip, data: Path, seed: int) -> Clip:
    timings = with_pauses(clip, data, np.random.default_rng([1, seed])).timings
    return replace(clip, timings=through_a_room(_two_or_more(timings), data, seed), source=_AUDIO)


def _two_or_more(timings: Timings) -> Timings:
    spurts = (*timings.spurts, no_spans())[: max(len(timings.spurts), 2)]
    return replace(timings, speakers=letters(len(spurts)), spurts=spurts)


def _overall(model: ConflictModel, timings: Timings) -> float:
    scorer = model.scorer(WINDOW_S, MAX_SPEAKERS)
    scorer.push(timings.activity())
    return float(scorer.overall().probability[0, 0, 1])


def _shown(model: ConflictModel, activity: Activity) -> np.ndarray:
    return model.scorer(WINDOW_S, MAX_SPEAKERS).push(activity).probability[:, 0, 1] > 0.5


def _alerts(shown: np.ndarray) -> np.ndarray:
    return np.convolve(shown, np.ones(_HOLD_S + 1))[: len(shown)] > _HOLD_S


def _talk(timings: Timings) -> Ints:
    return np.array([np.diff(spurts).sum() for spurts in timings.spurts])


def _baselines(tests: list[Clip], fold: Ints, friendly: list[Clip]) -> dict[str, Floats]:
    """Log-odds of a dispute between the two who talk most, from methods trained on the debates."""
    examples = []
    for index, clip in enumerate(tests + friendly):
        timings = _two_or_more(clip.timings)
        pair = timings.pick(np.argsort(-_talk(timings))[:2])
        examples.append(Example(pair, "high" if clip.rating >= 0 else "low", str(index)))
    debates = np.array([clip.source == DEBATES for clip in tests + friendly])
    fold = np.append(fold, np.full(len(friendly), -1))
    splits = [(debates & (fold != each), fold == each) for each in np.unique(fold)]
    return {name: s[:, 0] - s[:, 1] for name, s in held_out_scores(examples, splits, RULES).items()}


def _debates(tests: list[Clip], ours: Floats, theirs: dict[str, Floats]) -> str:
    """All scores are above 0 for a dispute."""
    rating, audio = np.array([[c.rating, c.source == _AUDIO] for c in tests]).T
    audio, high, low = audio > 0, rating > CLEAR, rating < -CLEAR
    rows, strongest = [], []
    for name, chosen in (
        ("AUC, all clips", ~audio),
        (f"AUC, clips rated beyond ±{CLEAR}", ~audio & (high | low)),
        ("The same, from rendered audio", audio),
    ):
        auc = {m: roc_auc_score(rating[chosen] >= 0, s[chosen]) for m, s in theirs.items()}
        best, own = max(auc, key=auc.get), roc_auc_score(rating[chosen] >= 0, ours[chosen])
        rows.append((name, chosen.sum(), f"{own:.3f}", f"{auc[best]:.3f} ({best})"))
        strongest.append(best)
    _, best_from_timings, best_from_audio = strongest
    for name, chosen, best in (
        (f"Rated over +{CLEAR}, shown as `dispute`: timings", high & ~audio, best_from_timings),
        ("The same, from rendered audio", high & audio, best_from_audio),
        (f"Rated under -{CLEAR}, shown as `dispute`: timings", low & ~audio, best_from_timings),
        ("The same, from rendered audio", low & audio, best_from_audio),
    ):
        own, other = (np.mean(scores[chosen] > 0) for scores in (ours, theirs[best]))
        rows.append((name, chosen.sum(), f"{own:.0%}", f"{other:.0%} ({best})"))
    return table(("Debates left out", "Clips", "`conflict`", "Strongest baseline"), rows)


def _friends(
    measured: Measured, minutes: dict[str, list[Timings]], alarms: dict[str, dict[str, float]]
) -> str:
    best, rows = min(alarms, key=lambda name: max(alarms[name].values())), []
    for corpus, (_, model) in zip(FRIENDLY, measured.by_corpus(), strict=True):
        shown = [_shown(model, minute.activity()) for minute in minutes[corpus]]
        shares = (
            np.mean([_overall(model, minute) > 0.5 for minute in minutes[corpus]]),
            np.mean([_alerts(each).any() for each in shown]),
            np.concatenate([each[WINDOW_S - 1 :] for each in shown]).mean(),
            alarms[best][corpus],
        )
        rows.append((corpus, *(f"{share:.1%}" for share in shares)))
    header = ("Minutes summed up as `dispute`", "Minutes with an alert", "Windows of 30 s")
    return table(("Friendly corpus left out", *header, f"Windows, {best}"), rows)


def _delays(data: Path, tests: list[Clip], fold: Ints, models: list[ConflictModel]) -> str:
    """A minute of Switchboard, then two clear disputes. Without an alert, the delay is endless."""
    random, rows = np.random.default_rng(0), []
    calm = [call.activity(0, 2 * FRAMES) for call, _ in dialogs(data, "switchboard")]
    calm = [minute for minute in calm if len(minute) == 2 * FRAMES]
    for name, source in (("timings", DEBATES), ("rendered audio", _AUDIO)):
        clear = np.flatnonzero([clip.source == source and clip.rating > CLEAR for clip in tests])
        delays = []
        for minute, first in zip(calm, random.choice(clear, _QUARRELS), strict=False):
            second = random.choice(clear[(fold[clear] == fold[first]) & (clear != first)])
            parts = (minute, tests[first].timings.activity(), tests[second].timings.activity())
            alerts = _alerts(_shown(models[fold[first]], np.concatenate(parts)))
            raised = np.flatnonzero(alerts[len(minute) // FRAMES_PER_SECOND :])
            delays.append(raised[0] + 1 if len(raised) else np.inf)
        rows.append((name, f"{np.median(delays):g} s", f"{np.isfinite(delays).mean():.0%}"))
    return table(("A quarrel from", "Median delay to the alert", "Raised within 60 s"), rows)


def _methods(clips: list[Clip], scores: dict[str, Floats]) -> str:
    """The paper's comparison. Its dialogs had two people, so those clips have a column."""
    high = np.array([clip.rating >= 0 for clip in clips])
    talk = [np.sort(_talk(clip.timings)) for clip in clips]
    pairs = np.array([each[-2:].sum() >= 0.95 * each.sum() for each in talk])

    def figures(name: str) -> tuple[str, ...]:
        odds = scores[name][: len(clips)]
        right = (balanced_accuracy_score(high[k], odds[k] > 0) for k in (slice(None), pairs))
        return f"{roc_auc_score(high, odds):.3f}", *(f"{share:.1%}" for share in right)

    better = {}  # of each method's two runs
    for name in sorted(scores, key=figures):
        better[name.split(",")[0]] = name
    rows = [(name, *figures(name)) for name in sorted(better.values(), key=figures, reverse=True)]
    header = (
        "Flat or dispute",
        "AUC",
        "Balanced accuracy",
        f"In {pairs.sum()} clips of two people",
    )
    return table(header, rows)
