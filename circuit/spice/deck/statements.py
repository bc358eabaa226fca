"""A deck's text as statements, with those of every file that it includes in their place, and a statement as words."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, Self

from circuit import limits
from circuit.errors import InputError, located, quoted
from circuit.files.disk import on_disk, read_text
from circuit.model.netlist import Place
from circuit.spice.deck.dialects import Dialect, dialect_of_deck, dialect_of_library, refuse_schematic
from circuit.spice.deck.model import Note, Notes
from circuit.spice.vocabulary import may_change_circuit

# Brackets only separate, as in `(3,0)`, unless they are within a name, as in KiCad's `Net-(U1-Pad2)`.
_NAME = re.compile(r"[^ ,()=](?:[^ ,()=]++|\([^ ,()]*+\))*+")
_WORD = re.compile(r"[^ ,()]+")
_KEY = re.compile(r"(?<![^ ,(:])([^\W\d]\w*+) ?=(?!=) ?")
_VALUE = re.compile(r"(?:[^ ,()]|\([^()]*+\)|, ?(?=[-+.\d{]))*+")
_GROUPING = re.compile(r"""[{}]|'[^']*'|"[^"]*\"""")

# PSpice and LTspice begin the names of some nets with $N_, $G_ or $D_.
_COMMENT = re.compile(r'"[^"]*"|(;|//|(?<![^\s,])\$(?![ngd]_))', re.I)
_COMMENT_AFTER_FILE = re.compile(r"""\s"[^"]*"|\s'.*?'(?!\w)|(;|(?<=\s)(?://|\$)(?!\S*[.\\/]\w))""")
"""A path may hold `//` and `$`, and between quotes anything."""
_COMMENT_AFTER_COMMAND = re.compile(r"^[*#].*|(?<!\S)(\$(?!\S)|//).*")
_ODD_CHARACTERS = str.maketrans({"\x1a": " ", "\ufeff": " ", "\u200b": " ", "−": "-"})
_DIRECTIVE = re.compile(r"\.(subckt|model|params?|func|inc|include|lib|tran|op|ic|ends?|options?|global|temp)\b", re.I)
_ENDS = re.compile(r"\.ends\b", re.I)
_PLAIN_TRAN = re.compile(r"tran(\s+[\d.][\w.+-]*){2,4}(\s+uic)?", re.I)
_ELEMENT = re.compile(r"[rclvi]\S* \S+ \S+ (dc )?([-+]?\.?\d\S*|\{.*\})( \w+=\S+)*", re.I)
_OTHER_ELEMENT = re.compile(r"[a-z]\w?\d+ \S+ \S+ \S*[\d=(].*|[xdqmj]\w?\d+( \S+){3,}", re.I)

_QUOTED = re.compile(r"""("[^"]+"|'.+'|“[^”]+”)\s*(\S*)""")

ENCRYPTED = ".encrypted"
"""The statement that stands for text which only a vendor's simulator can read."""
_LTSPICE_ENCRYPTED = re.compile(r"\s*(\* ?LTspice Encrypted File|<Binary File>)", re.I)

_Trail = tuple[tuple[Path, str], ...]
"""The files and sections that are being read, from the deck inwards."""


class Assignment(NamedTuple):
    key: str
    value: str
    offset: int


@dataclass(frozen=True, eq=False)
class Statement:
    """A line with its continuations joined, and its comments gone."""

    text: str
    keyword: str
    """The first word, in lower case."""
    file: str
    starts: tuple[int, ...]
    """Where each of `lines` starts in the text."""
    lines: tuple[int, ...]
    unclosed: bool = False
    """True for a library's `.subckt` that had no `.ends`."""

    @property
    def place(self) -> Place:
        return Place(self.file, self.lines[0])

    @property
    def name(self) -> str:
        return self.text.partition(" ")[0]

    @property
    def rest(self) -> str:
        return self.text.partition(" ")[2]

    def place_of(self, offset: int) -> Place:
        return Place(self.file, self.lines[bisect(self.starts, offset) - 1])


class Files:
    """A deck or a library and all that it includes, as one list of `statements`."""

    def __init__(self, path: Path, dialect: Dialect, notes: Notes) -> None:
        self.path, self.dialect, self._notes = path, dialect, notes
        self._bytes = self._lines = self._includes = 0
        self.first_line = ""
        self.read: dict[Path, list[Statement]] = {}
        self.statements: list[Statement] = []

    @classmethod
    def of_deck(cls, path: Path, notes: Notes, dialect: str | None = None) -> Self:
        text = read_text(path, limits.DECK_BYTES)
        refuse_schematic(path, text)
        files = cls(path, dialect_of_deck(text, dialect), notes)
        files.first_line = text.partition("\n")[0].strip()
        files.statements = list(files._outermost(text, titled=True))
        return files

    @classmethod
    def of_library(cls, path: Path, call: str, notes: Notes) -> Self:
        """A library is no deck: it has no title line, and calls nothing. `call` is a line that does."""
        text = read_text(path, limits.DECK_BYTES)
        files = cls(path, dialect_of_library(text), notes)
        definitions = files._definitions(files._outermost(text, titled=False))
        files.statements = [*definitions, *_split_statements(call, f"the call of {path.name}", Notes(), titled=False)]
        return files

    def _outermost(self, text: str, titled: bool) -> Iterator[Statement]:
        with located(self.path):
            self._count(text)
        statements = _split_statements(text, str(self.path), self._notes, titled)
        self.read[self.path.resolve()] = self._ended(statements) if titled else self._balanced(statements)
        return self._spliced(((self.path.resolve(), ""),))

    def _count(self, text: str) -> None:
        self._bytes += len(text)
        self._lines += text.count("\n")
        limits.require_within(self._bytes, limits.DECK_BYTES, "bytes in a deck and its includes")
        limits.require_within(self._lines, limits.DECK_LINES, "lines in a deck and its includes")

    def _spliced(self, trail: _Trail) -> Iterator[Statement]:
        path, wanted = trail[-1]
        has_sections = any(statement.keyword == ".endl" for statement in self.read[path])
        section, found = "", not wanted
        for statement in self.read[path]:
            if has_sections and statement.keyword == ".lib" and re.fullmatch(r"[\w+-]+", statement.rest):
                section = statement.rest.lower()
                found = found or section == wanted
            elif statement.keyword == ".endl":
                section = ""
            elif section != wanted:
                continue
            elif statement.keyword in (".inc", ".incl", ".include", ".lib"):
                with self._notes.at(statement.place):
                    yield from self._included(statement, trail)
            else:
                yield statement
        if not found:
            raise InputError(f"{path.name} has no section {quoted(wanted)}")

    def _included(self, statement: Statement, trail: _Trail) -> Iterator[Statement]:
        path, section = self._named(statement)
        if path is None:
            return
        key = path.resolve()
        if (key, section) in trail:
            raise InputError(f"{path.name} includes itself")
        self._includes += 1
        limits.require_within(self._includes, limits.INCLUDES, "includes")
        limits.require_within(len(trail), limits.INCLUDE_DEPTH, "levels of includes")
        if key in self.read:
            self._count("\n" * len(self.read[key]))
        else:
            self._count(text := read_text(path, limits.DECK_BYTES))
            self.read[key] = self._balanced(_split_statements(text, str(path), self._notes, titled=False))
        statements = self._spliced((*trail, (key, section)))
        whole = statement.keyword != ".lib" or section or self.dialect.library_has_parts
        yield from statements if whole else self._definitions(statements)

    def _named(self, statement: Statement) -> tuple[Path | None, str]:
        """The file and the section that a statement names. A program's own libraries have no file."""
        folder, is_library = Path(statement.file).parent, statement.keyword == ".lib"
        readings = [(statement.rest, "")]
        if found := _QUOTED.fullmatch(statement.rest[:5000]):
            readings = [(found[1][1:-1], found[2] if is_library else "")]
        elif is_library and len(words := statement.rest.rsplit(maxsplit=1)) == 2:
            readings.append((words[0], words[1]))
        for name, section in readings:
            if path := _find(folder, name):
                return path, section.lower()
        name, section = readings[0]
        # A full path is that of the machine where the deck was drawn, and the file often travels beside the deck.
        if PureWindowsPath(name).root and (path := _find(folder, PureWindowsPath(name).name)):
            self._notes.warn(f"{path.name} is not where this line says, so the one here is read", statement.place)
            return path, section.lower()
        if is_library and (own := self.dialect.own_libraries) and own.fullmatch(name):
            message = "is not here; if it is the simulator's own and the deck needs it, copy it beside the deck"
            self._notes.warn(f"{quoted(PureWindowsPath(name).name)} {message}", statement.place)
            return None, ""
        self._notes.missing.append(
            Note(f"cannot include {quoted(name, 100)}: no such file", statement.place, library=True)
        )
        return None, ""

    def _definitions(self, library: Iterator[Statement]) -> Iterator[Statement]:
        """LTspice and PSpice take no parts from a library, except within its subcircuits."""
        depth = 0
        for statement in library:
            depth += (statement.keyword == ".subckt") - (statement.keyword == ".ends")
            if depth or statement.keyword[0] == "." or statement.file in self._notes.unquotable:
                yield statement
            else:
                message = "parts outside any subcircuit of a .lib file are left out; .include would keep them"
                self._notes.warn(message, statement.place, kind=f".lib {statement.file}")

    def _ended(self, statements: list[Statement]) -> list[Statement]:
        """The deck's own statements, as far as its program reads them."""
        keywords = [statement.keyword for statement in statements]
        if ".end" not in keywords[:-1]:
            return statements
        after = keywords.index(".end") + 1
        if self.dialect.stops_at_end:
            self._notes.warn("what follows .end is no part of the circuit", statements[after].place)
            return statements[:after]
        message = "what follows .end is read, as ngspice reads it; LTspice and PSpice would stop there"
        self._notes.warn(message, statements[after].place)
        return statements

    def _balanced(self, library: list[Statement]) -> list[Statement]:
        """With one `.ends` for each `.subckt`, so that a subcircuit with none, or with two, spoils no other."""
        unclosed: list[Statement] = []
        paired = []
        for statement in library:
            if statement.keyword == ".subckt":
                unclosed.append(statement)
            elif statement.keyword == ".ends":
                if not unclosed:
                    self._notes.warn("this .ends has no .subckt before it, and is ignored", statement.place)
                    continue
                unclosed.pop()
            paired.append(statement)
        broken, balanced, ends = set(unclosed), list[Statement](), list[Statement]()
        for statement in paired:
            if statement.keyword == ".subckt":  # an unclosed one is taken to end where the next begins
                balanced += ends
                ends = [replace(statement, text=".ends", keyword=".ends")] if statement in broken else []
            balanced.append(replace(statement, unclosed=True) if statement in broken else statement)
        return balanced + ends


def _split_statements(text: str, file: str, notes: Notes, titled: bool) -> list[Statement]:
    lines = [ENCRYPTED] if _LTSPICE_ENCRYPTED.match(text) else text.translate(_ODD_CHARACTERS).split("\n")
    if titled:
        _check_title(" ".join(lines[0].split()), Place(file, 1), notes)
        lines[0] = ""
    groups: list[dict[int, str]] = []
    carried = False
    for number, line in _circuit_lines(lines, file, notes):
        if not carried and line[0] != "+":
            groups.append({})
        elif not groups:
            raise notes.error("got a + with no line before it to continue", Place(file, number))
        carried = line.endswith("\\\\")
        groups[-1][number] = line.removeprefix("+").removesuffix("\\\\").strip()
    statements = [statement for group in groups if (statement := _joined(group, file, notes)).text]
    if not _look_like_spice(statements):
        notes.unquotable.add(file)
    return statements


def _circuit_lines(lines: list[str], file: str, notes: Notes) -> Iterator[tuple[int, str]]:
    closing = ""
    for number, raw in enumerate(lines, 1):
        line = raw.strip()
        start = line[:8].lower()
        if closing and line.lower().startswith(closing):
            closing = ""
        elif closing == ".endc":
            yield from _command(line.removeprefix("*#"), Place(file, number), notes)
        elif closing:
            continue
        elif start == ".aliases":  # PSpice's names for its plots
            closing = ".endaliases"
        elif line[:12].lower() == "$cdnencstart":  # PSpice's encryption
            closing = "$cdnencfinish"
            yield number, ENCRYPTED
        elif start == ".control":
            closing = ".endc"
            notes.warn("the commands of a .control block are read, but never run", Place(file, number))
        elif start.startswith("*#"):
            notes.warn("a *# line is a command to ngspice, and is left out", Place(file, number), kind=f"*# {file}")
            if line[2:].lstrip()[:1].isalpha():  # and not a rule of #s
                yield from _command(line[2:].strip(), Place(file, number), notes)
        elif _ENDS.match(line):  # libraries that were joined end to end have `.ENDS* the next file's title`
            yield number, ".ends"
        elif line and line[0] not in "*#":
            names_file = start.startswith((".inc", ".lib"))
            comments = (_COMMENT_AFTER_FILE if names_file else _COMMENT).finditer(line)
            end = next((found.start() for found in comments if found[1]), None)
            if line := line[:end].strip():
                # The spaces in a file's name count.
                words = line.split(maxsplit=1 if names_file else -1)
                yield number, " ".join(words)


def _command(line: str, place: Place, notes: Notes) -> Iterator[tuple[int, str]]:
    """None is run. `tran` says how long the sources go on and whether `IC=` counts, so it is read as `.tran`."""
    line = _COMMENT_AFTER_COMMAND.sub("", line).strip()
    if _PLAIN_TRAN.fullmatch(line.partition(";")[0].strip()):
        yield place.line, f".{' '.join(line.partition(';')[0].split())}"
    elif line.lower().split()[:1] == ["tran"]:
        notes.leave_out("this tran is left out, and with it how long the sources run; write it as .tran", place)
    if may_change_circuit(line):
        notes.leave_out("this command may change the circuit, and is never run; make the change in the deck", place)


def _joined(pieces: dict[int, str], file: str, notes: Notes) -> Statement:
    text = " ".join(filter(None, pieces.values()))
    starts = [0]
    for piece in pieces.values():
        starts.append(starts[-1] + len(piece) + bool(piece))
    statement = Statement(text, text.partition(" ")[0].lower(), file, tuple(starts[:-1]), tuple(pieces))
    if len(text) > limits.LINE_CHARACTERS:
        with notes.at(statement.place):
            limits.require_within(len(text), limits.LINE_CHARACTERS, "characters in a line")
    return statement


def _check_title(title: str, place: Place, notes: Notes) -> None:
    if "*ng_script" in title.lower():
        notes.warn("*ng_script would make ngspice run this file as commands; it is read as a circuit", place)
    elif any(form.fullmatch(title[:200]) for form in (_ELEMENT, _OTHER_ELEMENT)) or _DIRECTIVE.match(title):
        notes.warn("the first line is the title, so what is written there is not part of the circuit", place)


def _look_like_spice(statements: list[Statement]) -> bool:
    if any(_DIRECTIVE.fullmatch(statement.keyword) for statement in statements):
        return True
    return 2 * sum(bool(_ELEMENT.fullmatch(statement.text[:200])) for statement in statements) > len(statements)


def _find(folder: Path, name: str) -> Path | None:
    """A regular file, never a pipe or a device. As on Windows, either slash and any letter case will do."""
    try:
        path = on_disk(folder / Path(name.replace("\\", "/")).expanduser())
        return path if path and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def take_nodes(text: str, count: int) -> tuple[list[str], str]:
    """The first `count` names, and what follows them."""
    nodes, position = [], 0
    for _ in range(count):
        found = _NAME.search(text, position)
        if not found or text.startswith(("=", " ="), found.end()):
            raise InputError("has too few nodes")
        nodes.append(found[0])
        position = found.end()
    return nodes, text[position:].lstrip(" ,)")


def names(text: str) -> list[str]:
    return _NAME.findall(text)


def words(text: str) -> list[str]:
    """Values, where one in braces or quotes may hold anything."""
    return [text[found.start() : found.end()] for found in _WORD.finditer(_masked(text))]


def assignments(text: str) -> tuple[str, list[Assignment]]:
    """What comes before the first `key=`, and each key with all that follows it up to the next."""
    keys = list(_KEY.finditer(_masked(text))) if "=" in text else []
    ends = [*(key.start() for key in keys), len(text)]
    pairs = zip(keys, ends[1:], strict=True)
    return text[: ends[0]], [Assignment(key[1], text[key.end() : end].strip(" ,"), key.start()) for key, end in pairs]


def split_options(text: str) -> tuple[list[str], dict[str, str]]:
    """The bare values, wherever they stand, and the options by their keys in lower case."""
    head, pairs = assignments(text)
    bare, options = words(head), {}
    for key, value, _ in pairs:
        found = _VALUE.match(_masked(value))
        if not found or not found[0]:
            raise InputError(f"{quoted(key)} has no value")
        options[key.lower()] = value[: found.end()]
        bare += words(value[found.end() :])
    return bare, options


def _masked(text: str) -> str:
    """The text with the insides of braces and quotes blanked, so that a pattern finds only what is outside."""
    pieces, depth, done = [], 0, 0
    for found in _GROUPING.finditer(text):
        if depth == 0:
            pieces.append(text[done : found.start()])
            done = found.start()
        depth = max(0, depth + (found[0] == "{") - (found[0] == "}"))
        if depth == 0:
            pieces.append("{" * (found.end() - done))
            done = found.end()
    return "".join(pieces) + text[done:]
