import pytest
from matplotlib.figure import Figure

from circuit import plot
from circuit.errors import InputError


@pytest.mark.parametrize(("name", "mark"), [("a.png", b"\x89PNG"), ("a.SVG", b"<svg"), ("a.b.Pdf", b"%PDF")])
def test_suffix_chooses_the_format(tmp_path, name, mark):
    plot.save(Figure().subfigures(1, 2)[0].subplots(), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert mark in (tmp_path / name).read_bytes()[:300]


@pytest.mark.parametrize("name", ["a.jpg", "png", "a.png.txt"])
def test_other_suffixes_are_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"expected \.png, \.svg or \.pdf"):
        plot.require_format(name)
    with pytest.raises(InputError, match=name):
        plot.save(Figure(), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_failure_halfway_leaves_the_old_file(tmp_path):
    path, figure = tmp_path / "a.png", Figure()
    path.write_text("old")

    def fail(scratch, **_):
        scratch.write_text("half")
        raise OSError(28, "No space left on device")

    figure.savefig = fail
    with pytest.raises(InputError, match="No space"):
        plot.save(figure, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_missing_folder(tmp_path):
    with pytest.raises(InputError, match="folder does not exist"):
        plot.save(Figure(), tmp_path / "nowhere" / "a.pdf")
