"""The designs that ship with the package."""

from pathlib import Path

from circuit.errors import InputError, quoted, suggestion
from circuit.files.disk import PathLike

_FOLDER = Path(__file__).parents[1] / "examples"


def example_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def _example_name(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def example_path(name: str) -> Path:
    examples = example_paths()
    if _example_name(name) not in examples:
        raise InputError(f"no example is called {quoted(name)}; {suggestion(name, examples)}")
    return examples[_example_name(name)]


def design_path(source: PathLike) -> Path:
    """The file that DESIGN stands for. A user's own file wins over an example of the same name."""
    path = Path(source)
    if path.suffix or not path.name or path.name != str(source) or path.is_file():
        return path
    if path.with_suffix(".toml").is_file() and _example_name(path.name) not in example_paths():
        raise InputError(f"{source}: no such file; did you mean {source}.toml?")
    try:
        return example_path(path.name)
    except InputError as error:
        raise InputError(f"{source}: no such file, and {error}") from None
