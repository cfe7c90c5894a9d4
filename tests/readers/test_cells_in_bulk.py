"""Over random sheets, the fast paths give what the plain paths give."""

import io
import random
from dataclasses import replace
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pytest

from careplus.declarations.columns import Column
from careplus.declarations.config import parse_config
from careplus.readers.archives import shapes
from careplus.readers.archives.cells import Kind, read_cells
from careplus.readers.archives.items import MAIN
from careplus.readers.archives.spelling import cell_texts
from careplus.readers.archives.styles import Style
from careplus.readers.archives.values import EPOCH_1900, EPOCH_1904, cell_text, read_cell

DATASET = parse_config('[datasets.d]\ncolumns.id = "integer"').dataset("d")
TEXTS = ["a", " ", "reçu\n", "a\r\nb\t", "R&amp;D &#10;&#x1F600;", 'a > b r="c"', '"', "it's", "\uff21", "\U000f0000"]
CELLS = [
    "><~v>1.5</~v></~c>",
    ' t="s" s="2"><~v>1</~v></~c>',
    ' s="1" t="b"><~v>0</~v></~c>',
    ' s="3"/>',
    "><~v/></~c>",
    '><~f t="shared" si="0">A1&gt;"{0}"</~f></~c>',
    ' t="str"><~f>A1</~f><~v>{0}</~v></~c>',
    ' t="inlineStr"><~is><~t xml:space="preserve">{0}</~t></~is></~c>',
    ' t="inlineStr"><~is><~r><~rPr><~color rgb="0"/></~rPr><~t>{0}</~t></~r> <~r><~t>{1}</~t></~r></~is></~c>',
]
NOISE = [
    *"<>&\"'\x01\x02\uffff",
    *["]]>", "<!-- </row> -->", "<![CDATA[<c>]]>", "<?a b?>", "&nbsp;", "<row>", "</row>", "<c>", "</c>", "<c/>"],
    *["<extLst/>", ' r="B2"', ' a="x>y"', " a=' r=\"'", ' xmlns="urn:other"', "</sheetData>", "\udcff"],
]


def random_sheet(rng):
    space, prefix = rng.choice(["", "", "\r\n  "]), rng.choice(["", "", "x:"])
    rows = []
    for number in range(3, 60, 3):
        cells = [
            f"<~c{rng.choice([f' r="{letter}{number}"'] * 4 + [''])}{rng.choice(CELLS).format(*rng.sample(TEXTS, 2))}"
            for letter in rng.sample(["A", "B", "C", "AA"], rng.randint(0, 4))
        ]
        opening = "<~row" + rng.choice([f' r="{number}"', f' spans="1:4" r="{number}"', ""])
        rows.append(space.join([f"{opening}>", *cells, "</~row>"]) if cells or number % 2 else f"{opening}/>")
    namespace = f'xmlns{":x" if prefix else ""}="{MAIN[1:-1]}"'
    xml = f"<~worksheet {namespace}><~sheetData>{space.join(rows)}<~row></~row></~sheetData></~worksheet>"
    return xml.replace("~", prefix)


def outcome(xml, block_bytes):
    content, found = io.BytesIO(xml.encode(errors="surrogateescape")), []
    try:
        for cells in read_cells(content, pa.array(["x", "y"]), block_bytes):
            forms = [cells.forms[index] for index in cells.form_indexes]
            texts = [cells.texts_of(kind)[at].as_py() for (kind, _), at in zip(forms, cells.text_indexes, strict=True)]
            found += zip(cells.rows.tolist(), cells.columns.tolist(), forms, texts, strict=True)
    except (LookupError, ParseError, ValueError):
        return "unreadable"
    return found


@pytest.mark.parametrize("seed", range(20))
def test_shapes_give_the_cells_and_errors_that_the_parser_gives(seed, monkeypatch):
    rng = random.Random(seed)
    sound = random_sheet(rng)
    between_tags = [place for place, character in enumerate(sound) if character in "<>"]
    sheets = [sound[:at] + rng.choice(NOISE) + sound[at:] for at in rng.sample(between_tags, 10)]
    sheets += [sound[:at] + sound[at + 1 :] for at in rng.sample(range(len(sound)), 3)]
    fast = [outcome(sheet, rng.choice([1500, 2**20])) for sheet in sheets]
    with monkeypatch.context() as patch:
        patch.setattr(shapes, "parsed_items", lambda *_: ())
        by_shapes_alone = outcome(sound, 1500)

    monkeypatch.setattr(shapes, "_top", lambda *_: None)
    assert by_shapes_alone == outcome(sound, 2**20) != "unreadable"
    assert fast == [outcome(sheet, 2**20) for sheet in sheets]


def random_number(rng):
    size = rng.random() * 10 ** rng.randint(-8, 18) * rng.choice([1, 1, -1])
    day = rng.choice([0, 1, 59, 60, 45839, 2_949_999, 2_958_465])
    day += rng.choice([0, 0.5, 1 - 1e-10, rng.random(), rng.randrange(86_400) / 86_400])
    number = rng.choice([size, int(size), round(size, 2), 1.1 * rng.randrange(100), day, day, -0.0])
    return rng.choice([repr(number), f"{number:.17G}", f"{number:.3f}"])


@pytest.mark.parametrize("column_type", ["string", "integer", "decimal", "float", "date", "timestamp"])
@pytest.mark.parametrize(
    "style",
    [Style(), Style("00000"), Style("d/m/yy", True), Style("d/m/yy h:mm", True), Style("[h]:mm", True, True)],
)
def test_numbers_and_times_are_spelt_together_as_each_is_alone(column_type, style):
    rng = random.Random(f"{column_type} {style}")
    dataset, column = replace(DATASET, decimal_mark=rng.choice([None, ","])), Column(type=column_type)
    epoch = rng.choice([EPOCH_1900, EPOCH_1904])
    texts = [random_number(rng) for _ in range(1000)] + ["1e999", "+7", "007"]

    together = cell_texts(dataset, column, Kind.NUMBER, pa.array(texts), style, epoch)

    alone = [cell_text(dataset, column, read_cell(Kind.NUMBER, text, style, epoch)) for text in texts]
    assert together.to_pylist() == alone
