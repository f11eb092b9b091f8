import pytest

from livedialog.errors import InputError
from livedialog.formats.spreadsheets import read_table
from livedialog.formats.text_files import read_toml
from livedialog.formats.tiers import date_order, parse_date
from livedialog.formats.user_tables import read_manifest, read_phases

CLEAN = "path,label\nzoë.wav,flat\nb.wav,dispute\n"
ROWS = [{"path": "zoë.wav", "label": "flat"}, {"path": "b.wav", "label": "dispute"}]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "labels.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ["path", "label"])

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My study,\n,\n" + CLEAN.replace("\n", "\n,\n"),
        CLEAN.replace("path,label", " Path , LABEL ").replace(",d", ", d"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("b.wav", '# second week\npath,label\n"b.wav"'),
    ],
)
def test_tables_as_people_save_them(read, content):
    assert read(content) == ROWS


def test_rows_know_their_lines(read):
    rows = read('Title\npath,label,note\na,x,"two\nlines"\n\nb,y\n')
    assert [(row.line, row["note"]) for row in rows] == [(3, "two\nlines"), (6, "")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.wav,flat\n", "no header row with the columns path, label"),
        (CLEAN + "c, d.wav,flat\n", "line 4 has more cells"),
        ("path,label,Label\n", "2 columns called 'label'"),
        (CLEAN.replace("flat", '"flat'), "line 2 .*quotes"),
    ],
)
def test_ambiguous_tables_are_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(("separator", "thousands", "decimal"), [(",", ",", "."), (";", ".", ",")])
def test_a_number_that_may_have_a_thousands_mark_is_refused(read, separator, thousands, decimal):
    lines = ("path label a b", f'x y "1{thousands}200" "1{decimal}200"')
    (row,) = read("\n".join(lines).replace(" ", separator))
    assert (row.number_text("b"), row.number_text("c")) == (f"1{decimal}200", "")
    with pytest.raises(InputError, match=r"ambiguous; write 1200, or 1\.2000"):
        row.number_text("a")


@pytest.mark.parametrize(
    "table",
    [
        "path,start,stop\na,60,90",
        "path,Begin Time,End Time\na,1:00,1:30",
        "path,StartTime,duration\na,60,30",
        'path,start (ms),end (ms)\na,"60,000.0","90.000,0"',
        "path,from,to\na,60,90",
        "path,onset_ms,offset_ms\na,60000,90000",
        "path,start (min),end (min)\na,1,1.5",
        "path,tmin,tmax,length\na,60,90,30",
        '"","path","path2","start","end","speaker"\n"1","a",NA,60,90,NA',
        "path,start,end,start_date,time,tag.stop\na,60,90,2027-03-14,2,1",
    ],
)
def test_any_usual_name_for_a_time_is_understood(tmp_path, table):
    (tmp_path / "a.csv").write_text(table)
    (row,) = read_manifest(tmp_path / "a.csv")
    assert (len(row.paths), row.start, row.end, row.speakers) == (1, 6000, 9000, ())


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("path,clip_start\na,60", "call it 'start'"),
        ("path,start,end_frame\na,1,900", "call it 'end'"),
        ("path,start,bis\na,1:00,1:30", "call it 'end'"),
        ("path,start,ended\na,60,90", "call it 'end'"),
        ("path,strat\na,60", "call it 'start'"),
        ("path,time\na,1:30", "call it 'start'"),
        ("path,offset\na,60", "call it 'end'"),
        ("path,speaker_id\na,Ann", "call it 'speaker'"),
        ("path,end\na,5:30:00", "what a spreadsheet made of 5:30"),
        ("path,duration\na,60", "none for a start"),
        ("path,start,end\na,0,60\nTotal,0,60", "line 3 is a total"),
        ("path,end,stop\na,60,90", "'end' or 'stop'"),
        ("path,start,end,duration\na,0,60,90", "line 2: the duration"),
    ],
)
def test_a_column_that_could_be_a_time_or_a_speaker_is_never_ignored(tmp_path, table, cause):
    (tmp_path / "a.csv").write_text(table)
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path / "a.csv")


@pytest.mark.parametrize("columns", ["speaker1,speaker2\na,X,Y", 'Speakers\na,"X, Y"'])
def test_other_names_for_the_speakers(tmp_path, columns):
    (tmp_path / "a.csv").write_text(f"path,{columns}")
    assert read_manifest(tmp_path / "a.csv")[0].speakers == ("X", "Y")


def test_phases_end_where_a_column_called_stop_says(tmp_path):
    (tmp_path / "a.csv").write_text("name,start,stop\nplay,0,4\nbook,7,10\n")
    assert read_phases(tmp_path / "a.csv") == [("play", 0, 400), ("book", 700, 1000)]


@pytest.mark.parametrize(
    "text", ["14/03/2027", "3/14/27", "14.3.2027", "14-Mar-2027", "March 14th, 2027", "2027/03/14"]
)
def test_a_date_in_any_unambiguous_spelling(text):
    assert parse_date(text) == "2027-03-14"
    assert parse_date(f"{text} 9:30 PM") == "2027-03-14T21:30:00"


@pytest.mark.parametrize("text", ["04/03/2027", "March 2027", "46460", "14/03/2027 9:30 CST", "x"])
def test_a_date_that_could_be_several_is_refused(text):
    with pytest.raises(InputError, match=r"ambiguous|no date"):
        parse_date(text)


def test_other_dates_of_a_column_settle_the_order():
    assert parse_date("04/03/2027", date_order(["04/03/2027", "14/03/2027"])) == "2027-03-04"
    assert parse_date("04/03/2027", date_order(["04/03/2027", "03/14/2027"])) == "2027-04-03"


@pytest.mark.parametrize("folder", [r"C:\Users\ann", r"C:\temp\new", r"data\calls", r"a\n.json"])
def test_a_windows_path_in_double_quotes_is_explained(tmp_path, folder):
    path = tmp_path / "a.toml"
    path.write_text(f'# "D:\\x"\nsessions_folder = "{folder}"')
    with pytest.raises(InputError, match=r"line 2: .*backslashes.*single quotes"):
        read_toml(path)
    path.write_text(f"sessions_folder = '{folder}'")
    assert read_toml(path) == {"sessions_folder": folder}


def test_times_beside_a_phases_start_are_not_ignored_whatever_they_are_called(tmp_path):
    (tmp_path / "a.csv").write_text("name,start,einde\nplay,0,4\nbook,7,10\n")
    with pytest.raises(InputError, match="call it 'end'"):
        read_phases(tmp_path / "a.csv")
