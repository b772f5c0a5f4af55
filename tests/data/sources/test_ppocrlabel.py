import io
import json

import numpy as np
import pytest
from PIL import Image

from crnn.data.sources import open_source

CORNERS = [(20, 40), (100, 40), (100, 60), (20, 60)]
POLYGON = [(20, 40), (60, 42), (100, 40), (100, 60), (60, 58), (20, 60)]


@pytest.fixture
def read(tmp_path):
    """A page with one line, which is dark in its top left quarter alone. It is turned about its centre."""

    def read(boxes, degrees=0):
        page = Image.new("L", (120, 100), 255)
        page.paste(0, (20, 40, 60, 50))
        page.rotate(-degrees, Image.Resampling.BICUBIC, fillcolor=255).save(tmp_path / "a.png")
        (tmp_path / "Label.txt").write_text(f"renamed/a.png\t{json.dumps(boxes)}\n")
        return open_source(tmp_path / "Label.txt")

    return read


def turned(points, degrees):
    moved = (np.array(points) @ (1, 1j) - (60 + 50j)) * np.exp(1j * np.radians(degrees)) + (60 + 50j)
    return [[point.real, point.imag] for point in moved]


@pytest.mark.parametrize(
    ("points", "degrees"),
    [
        *((points, degrees) for points in (CORNERS, POLYGON) for degrees in (0, 20, 90, 180, 250)),
        (CORNERS[::-1], 10),
        ([CORNERS[place] for place in (0, 1, 3, 2)], 0),
        ([(20, 40), (60, 40), *CORNERS[1:]], 30),
    ],
)
def test_a_line_is_cut_out_upright_however_it_is_turned(read, points, degrees):
    source = read([{"transcription": "字", "points": turned(points, degrees)}], degrees)
    line = Image.open(io.BytesIO(source.image_bytes(0))).convert("L")
    assert line.size == (80, 20)
    np.testing.assert_allclose(line.resize((2, 2), Image.Resampling.BOX), [[0, 255], [255, 255]], atol=25)


def test_placeholders_and_difficult_boxes_are_listed_as_skipped(read):
    boxes = [{"transcription": text} for text in ("无法识别", "NULL", "待识别", "TEMPORARY", "###", " ")]
    boxes += [{"transcription": "难", "difficult": True}, {"transcription": "易", "difficult": False}]
    source = read([box | {"points": CORNERS} for box in boxes])
    assert (len(source), source.label(0)) == (1, "易")
    assert [skip.where[-5:] for skip in source.bad_rows] == [f"box {place}" for place in range(1, 8)]


def test_boxes_that_a_spreadsheet_has_quoted_do_not_become_a_label(tmp_path):
    quoted = json.dumps([{"transcription": 'a"b', "points": CORNERS}]).replace('"', '""')
    (tmp_path / "Label.txt").write_text(f'a.png\t"{quoted}"\n')
    assert open_source(tmp_path / "Label.txt").label(0) == 'a"b'
