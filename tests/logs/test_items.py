import math

import pytest

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError
from caserec.logs import read_items, read_users
from tests.logs.samples import as_csv, as_jsonl, as_parquet
from tests.support import KUAIRAND

FEATURES = KUAIRAND / "video_features_basic_pure.csv"
HEADER = ("Product ID", "author_id", "tags", "price", "title", "embedding")
ROWS = [("7", 12, ["a", "b c"], None, "Red, big", [0.5, 0.25]), ("007", 3, [], 9.5, None, [1.0, 0.0])]


def items(file):
    return read_items(str(file), LogSettings()).to_pydict()


@pytest.mark.parametrize("save", [as_csv, as_jsonl, as_parquet])
def test_columns_become_tags_numbers_and_a_vector(write, save):
    table = items(write(save(ROWS, HEADER)))
    assert table["item_id"] == ["007", "7"]
    assert list(map(sorted, table["tags"])) == [
        ["author_id=3"],
        ["author_id=12", "tags=a", "tags=b c", "title=Red, big"],
    ]
    assert table["numbers"] == [[9.5], [pytest.approx(math.nan, nan_ok=True)]]
    assert table["vector"] == [[1.0, 0.0], [0.5, 0.25]]


def test_written_lists_codes_an_index_and_a_repeated_item(write):
    text = 'Catalogue\n;id;tag;cast;music_type\n0;a;1;old;1.0\n1;a;"3,12";Al|Bo;9.0\n2;b;3;Al;\n'
    assert items(write(text)) == {
        "item_id": ["a", "b"],
        "tags": [["tag=3", "tag=12", "cast=Al", "cast=Bo", "music_type=9"], ["tag=3", "cast=Al"]],
        "numbers": [[], []],
        "vector": [[], []],
    }


@pytest.mark.parametrize("read", [read_items, read_users])
def test_every_spelling_of_a_negative_is_that_number(write, read):
    spellings = ["-124", "\u2212124", "\u2013124", "(124)", "( 124.0 )", "124-", "\u22121.24e2\u00a0"]
    rows = [f'{n},{cell},{cell},"[\u22120.5, 5e\u22121]"' for n, cell in enumerate(spellings[:-1])]
    text = "\n".join(["id,margin,shop_id,v", *rows, f'9,{spellings[-1]},-124,"[-0.5, 0.5]"\n'])
    table = read(str(write(text)), LogSettings()).to_pydict()
    assert table["numbers"] == [[-124]] * 7
    assert table["tags"] == [["shop_id=-124"]] * 7
    assert table["vector"] == [[-0.5, 0.5]] * 7


def test_marks_for_no_value_leave_a_column_numeric_and_ranges_stay_tags(write):
    table = items(write("id,price,run,size\na,-,2019-,38\nb,#DIV/0!,2010-2015,40\nc,2.5,2012,XL\n"))
    assert table["numbers"] == [[pytest.approx(price, nan_ok=True)] for price in (math.nan, math.nan, 2.5)]
    assert table["tags"] == [["run=2019-", "size=38"], ["run=2010-2015", "size=40"], ["run=2012", "size=XL"]]


def test_dotted_dates_are_no_numbers_and_prose_is_no_list(write):
    table = items(write("id;added;title\na;02.11.2023;Red,\u00a0big\n"))
    assert table["tags"] == [["added=02.11.2023", "title=Red,\u00a0big"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,price\na,1\n", "no item column"),
        ("item_id,price\n", "no items"),
        ("item_id;price\na;2,5\nb;3\n", "'price' holds '2,5'"),
        ("item_id;price\na;$1,234.50\n", "Write numbers plainly"),
        ("item_id,price\na,1\nb,1,2\n", "line 3: wrong number of cells"),
        ("item_id;price\na;($5)\nb;3\n", r"'price' holds '\(\$5\)'"),
        ("item_id;price\na;-$5\nb;3\n", "Write numbers plainly"),
        ("item_id;price\na;1.234,5-\nb;3\n", "Write numbers plainly"),
        ("item_id;price\na;1'234.5\nb;3\n", "Write numbers plainly"),
        ("item_id;price\na;1,5E+03\nb;3\n", "Write numbers plainly"),
        ("item_id,year\na,(1995)\nb,(2001)\n", r"only values like '\(1995\)'"),
        ("item_id,price\na,9.5\nb,3\nc,free\n", "mixes numbers with text such as 'free'"),
        ('item_id,v\na,"[0.1, 0.2]"\nb,"[0.3, nan]"\n', "a vector in 'v' holds 'nan'"),
        ('item_id,v\na,"[0.1, 0.2]"\nb,"[0.3, null]"\n', "a vector in 'v' holds 'null'"),
        ('item_id,v\na,"[0.1, 0.2]"\nb,[0.3]\n', "differ in length"),
    ],
)
def test_a_bad_item_file_gets_one_line(write, text, message):
    with pytest.raises(CaserecError, match=message):
        items(write(text))


@pytest.mark.skipif(not FEATURES.exists(), reason="needs the KuaiRand sample")
def test_kuairands_video_features():
    table = items(FEATURES)
    assert {"author_id=7349781", "video_type=NORMAL", "music_type=9", "tag=39"} <= set(table["tags"][0])
    assert table["numbers"][0] == [1280, 720, 87433]  # by name: server_height, server_width, video_duration
    assert not any("," in tag for tags in table["tags"] for tag in tags)


def test_the_order_of_the_numeric_columns_does_not_matter(write):
    assert items(write("id,price,Length\na,1.5,20\n")) == items(write("length,id,Price\n20,a,1.5\n"))
