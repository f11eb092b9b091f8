import json

import numpy as np
import pytest

from livedialog.errors import InputError
from livedialog.models.base import normalised
from livedialog.models.model_files import load_model
from livedialog.models.semi_markov import SemiMarkov, statistics
from livedialog.training.corpus import Corpus, read_described
from livedialog.training.style_fitting import find_styles
from livedialog.training.traits import Trait, associations, mixture, mixture_interval
from simulation.markov import sample_periods
from tests.helpers import write_conversation


def speech(overlap, seconds, random):
    """Synthetic periods in which this share of turns ends in overlap."""
    alone, either = [1 - overlap, 0, 0, overlap], [0, 1, 1, 0]
    transition = normalised(np.array([either, alone, alone, either, either], float))
    model = SemiMarkov(1, transition, np.full((5, 4), 4.0), np.tile([0.3, 1, 1, 0.3], (5, 1)))
    return sample_periods(model, seconds * 100, random)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Two rings of six synthetic people; the second overlaps more, and is from the south."""
    folder, random = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    rows = ["dialog_id,speaker,role,region,age"]
    for first in range(12):
        ring = first // 6
        people = first, ring * 6 + (first + 1) % 6
        periods = speech((0.05, 0.8)[ring], 400, random)
        names = [f"p{person}" for person in people]
        write_conversation(folder / f"d{first}.rttm", periods.state.repeat(periods.length), names)
        for person, role in zip(people, ("caller", "callee"), strict=True):
            rows.append(f"d{first},p{person},{role},{('north', 'south')[ring]},{20 + person % 6}")
    (folder / "speakers.csv").write_text("\n".join(rows))
    return folder


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_planted_styles_are_found_in_order_of_overlap(seed):
    random = np.random.default_rng(seed)
    truth = random.permutation(np.arange(18) % 3)
    sums = np.array([statistics(speech((0.1, 0.5, 0.9)[t], 900, random), 1) for t in truth])
    assert np.array_equal(find_styles(sums, 1, 3, restarts=4, seed=seed).members, truth)


def test_people_who_are_all_alike_have_no_styles():
    same = statistics(speech(0.3, 100, np.random.default_rng(0)), 0)
    with pytest.raises(InputError, match="do not divide"):
        find_styles(np.array([same] * 8))


def test_traits_ignore_case_and_cut_numbers_into_quarters():
    trait = Trait.from_cells("sex", ["F", "m", "", "f.", "F"])
    assert (trait.categories, trait.values.tolist()) == (("F", "m"), [0, 1, -1, 0, 0])
    trait = Trait.from_cells("age", [str(age) for age in [*range(20, 32), "NA"]])
    assert trait.categories == ("20 to 22", "23 to 25", "26 to 28", "29 to 31")
    assert np.bincount(trait.values + 1).tolist() == [1, 3, 3, 3, 3]


def test_p_values_match_a_worked_example():
    members = np.repeat([0, 1], 4)
    traits = [
        Trait.from_cells("weak", list("aaababbb")),
        Trait.from_cells("strong", list("aaaabbbb")),
    ]
    strong, weak = associations(traits, members, 2)
    assert (strong.p, strong.p_adjusted) == pytest.approx((2 / 70, 4 / 70))
    assert (weak.p, weak.p_adjusted) == pytest.approx((34 / 70, 34 / 70))
    assert weak.share_by_style == [0.75, 0.25]


def test_a_group_is_a_mixture_and_its_interval_covers_the_truth():
    assert mixture(np.array([[3, 7], [7, 3]]), np.array([25, 75])) == pytest.approx([0.6, 0.4])
    random, group, shares = np.random.default_rng(0), np.array([20, 40]), [[0.3, 0.7], [0.7, 0.3]]
    covered = 0
    for _ in range(200):
        low, high = mixture_interval(random.multinomial(80, shares), group, random)[:, 0]
        covered += low <= random.multinomial(group, shares)[:, 0].sum() / 60 <= high
    assert 180 <= covered <= 198


def test_the_command_finds_styles_traits_and_a_live_model(run, corpus):
    labels = ("--label", "calm", "--label", "busy")
    status, out, _ = run("styles", corpus, "--group", corpus, "--out", "m.json", *labels, "--json")
    found = json.loads(out)
    assert status == 0
    assert [found["people"][f"p{n}"]["style"] for n in range(12)] == ["calm"] * 6 + ["busy"] * 6
    assert found["people"]["p0"] == {"style": "calm", "participation": 2, "initiation": 1}
    assert found["dialogs"][0] == {"name": "d0", "people": ["p0", "p1"], "initiator": "p0"}
    assert {row["trait"] for row in found["associations"]} == {"region", "age"}
    assert found["associations"][0]["share_by_style"] == [1, 0]
    assert found["group"]["traits"]["region"]["south"]["share"] == 0.5
    periods = speech(0.8, 70, np.random.default_rng(9))
    scores = load_model("m.json").scorer(60).push(periods.state.repeat(periods.length))
    assert scores.probability[-1, 0, 1] > 0.7


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_text(run, corpus, tmp_path):
    text = (corpus / "speakers.csv").read_text().replace(",", ";").replace("\n", "\r\n\r\n")
    table = tmp_path / "people.csv"
    table.write_text(
        "Our people\n" + text.replace("dialog_id", "Dialog ID").replace("d1", "D1"), "utf-8-sig"
    )
    clean = run("styles", corpus)
    assert "north" in clean[1]
    assert run("styles", corpus, "--table", table) == clean


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--group", "{}/d0.rttm"), "never for individuals"),
        (("-k", "5"), "at least 15 people"),
        (("--trait", "role"), "role is not a trait"),
        (("--label", "one"), "--label 2 times"),
        (("--out", "{}/speakers.csv"), "exists already"),
    ],
)
def test_wrong_usage_gets_one_line(run, corpus, arguments, message):
    status, out, error = run("styles", corpus, *(part.format(corpus) for part in arguments))
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error


@pytest.mark.parametrize(
    ("rows", "message"), [("p0,F\np0,M", "lines 2 and 3"), ("nobody,F", "no row of")]
)
def test_a_table_that_does_not_fit_is_refused(corpus, tmp_path, rows, message):
    (tmp_path / "table.csv").write_text("speaker,sex\n" + rows)
    with pytest.raises(InputError, match=message):
        read_described(corpus, tmp_path / "table.csv")


def ages(corpus, tmp_path, first, column="age"):
    rows = [f"p{n},{20 + n if n else first}" for n in range(12)]
    (tmp_path / "table.csv").write_text("\n".join((f"speaker,{column}", *rows)), "utf-8")
    return Corpus(read_described(corpus, tmp_path / "table.csv")).traits[0]


@pytest.mark.parametrize(
    "cell", ["#VALUE!", "#N/A", "#NV", "#¡DIV/0!", "Err:502", "###", ".", "NULL"]
)
def test_an_error_cell_among_traits_is_unknown(corpus, tmp_path, cell):
    found, blank = ages(corpus, tmp_path, cell), ages(corpus, tmp_path, "")
    assert (found.categories, found.values.tolist()) == (blank.categories, blank.values.tolist())
    assert (len(found.categories), found.values[0]) == (4, -1)


def test_a_word_among_numbers_and_a_broken_id_are_named(corpus, tmp_path):
    with pytest.raises(InputError, match="age holds numbers, and also 'about 30'"):
        ages(corpus, tmp_path, "about 30")
    with pytest.raises(InputError, match="line 2: the person_id is #REF!"):
        ages(corpus, tmp_path, "#REF!", "person_id")


def test_people_without_a_row_are_named(run, corpus, tmp_path):
    (tmp_path / "table.csv").write_text("speaker,sex\np0,F\np1,M")
    assert (
        "10 people, such as p10, are in no table"
        in run("styles", corpus, "--table", "table.csv")[1]
    )


def test_switchboard_has_the_papers_styles(shared_data):
    corpus = Corpus(read_described(shared_data / "switchboard"), ["sex"])
    styles = find_styles(corpus.statistics(0), restarts=3)
    women = associations(corpus.traits[:1], styles.members, 2)[0]
    assert styles.sizes == pytest.approx([306, 214], abs=25)
    assert women.share_by_style == pytest.approx([0.31, 0.67], abs=0.06)
    assert women.p_adjusted < 1e-9
