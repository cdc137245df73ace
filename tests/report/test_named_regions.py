import pytest

from eyecatch import Size
from eyecatch.errors import InputError
from eyecatch.report.named_regions import NamedRegion, read_regions


def write_and_read(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    return [(r.name, r.to_box(Size(200, 100)), r.image) for r in read_regions(tmp_path / name)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.csv", "name,x,y,width,height\nCafé,1,2,30,40\n"),
        ("r.csv", "\ufeffMy regions\n\nH;W;Top;Left (px);Label\r\n39,5;30;2,25;1;Café\r\n;;;;\r\n"),
        ("r.json", '[{"name": "Café", "box": [1, 2, 30, 40]}]'),
        ("r.JSON", '\ufeff[{"Name": "Café", "x": 1, "y": 2, "w": "30", "height": 40.0}]'),
        ("r.json", '{"Café": [1, 2, 30, 40]}'),
        ("r.json", '{"Café": "1, 2, 30, 40"}'),
        ("r.json", '{"Café": ["0.5%", "2px", "15%", 40]}'),
        ("r.json", '{"unit": "percent", "regions": {"Café": [0.5, 2, 15, 40]}}'),
        ("r.csv", "name,x (%),y (%),width (%),height (%)\nCafé,0.5,2,15,40"),
        ("r.csv", "name,x,y,width,height\nCafé,0.5%,2%,15%,40"),
        ("r.csv", "name,x,y,width,height,unit\nCafé,0.5,2,15,40,%"),
        ("r.json", '{"Café": {"box": {"x": 1, "y": 2, "width": 30, "height": 40}}}'),
        ("r.json", '{"version": 1, "regions": {"Café": {"x": 1, "y": 2, "w": 30, "h": 40}}}'),
    ],
)
def test_supported_formats_give_the_same_region(tmp_path, name, text):
    assert write_and_read(tmp_path, name, text) == [("Café", (1, 2, 30, 40), "")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.csv", "name,x,y,width,height\n", "no regions"),
        ("r.csv", "name,x1,y1,x2,y2\na,1,2,3,4", "no column for 'x'"),
        ("r.csv", "name,x,y,width,height\na,1,2,3,4\nb,1,2,0,4", "line 3: a box is"),
        ("r.csv", "name,x,y,width,height\n,1,2,3,4", "line 2: the name is empty"),
        ("r.csv", "name,x (mm),y (mm),width (mm),height (mm)\na,1,2,3,4", "mm"),
        ("r.csv", "name,x,y,width,height,unit\na,1,2,3,4,cm", "line 2: the unit 'cm'"),
        ("r.json", '{"a": ["1mm", 2, 3, 4]}', "pixels or percent, not .*1mm"),
        ("r.json", '[{"name": "a", "box": [1, 2, 3, 4], "units": "pt"}]', "the unit 'pt'"),
        ("r.json", "{", "not valid JSON"),
        ("r.json", "[" * 100_000, "not valid JSON"),
        ("r.json", "[[1, 2, 3, 4]]", "expected"),
        ("r.json", '{"a": [1, 2, 3, 4], "a": [5, 6, 7, 8]}', "duplicate key 'a'"),
        ("r.json", '{"a": [0.1, 0.1, 0.5, 0.5]}', "region 1: .* fractions"),
        ("r.json", '[{"name": "a", "x": 1}]', "region 1: it has no 'y'"),
        ("r.json", '{"version": 2, "regions": []}', "version 2"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_error_names_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        write_and_read(tmp_path, name, text)


def test_region_applies_to_images_by_path_suffix():
    def is_match(image):
        return NamedRegion("", None, image).applies_to("shots/old/café.png")

    assert all(map(is_match, ["", "café", "Cafe\u0301.PNG", "old/café.png", "old\\café.png"]))
    assert not any(map(is_match, ["new/café.png", "café.jpg", "afé.png"]))


def test_last_row_that_equals_the_column_sums_is_a_region(tmp_path):
    text = "name,x,y,width,height\nA,10,10,50,20\nB,20,30,60,40\nTotal price,30,40,110,60\n"
    assert [region[0] for region in write_and_read(tmp_path, "r.csv", text)][2:] == ["Total price"]


@pytest.mark.parametrize(
    "text",
    [
        '[{"name": "Logo", "x": 20, "y": 16, "width": 120, "height": 40, "image": "old.png"}]',
        '{"version": 1, "regions": {"Logo": {"box": [20, 16, 120, 40], "image": "old.png"}}}',
    ],
)
def test_regions_json_of_version_0_2_0_opens(tmp_path, text):
    assert write_and_read(tmp_path, "r.json", text) == [("Logo", (20, 16, 120, 40), "old.png")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_windows_encodings_are_read(tmp_path, encoding):
    (tmp_path / "r.csv").write_text("name;x;y;width;height\nMenü;1;1;10;10\n", encoding)
    assert [region.name for region in read_regions(tmp_path / "r.csv")] == ["Menü"]
