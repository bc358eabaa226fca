"""The dot lines that say how a deck is to be run."""

import re
from collections.abc import Iterator

from circuit.errors import InputError, quoted
from circuit.spice.deck.blocks import Block
from circuit.spice.deck.instances import Instance, Timing
from circuit.spice.deck.notes import Notes, UnsupportedError
from circuit.spice.deck.parameters import Scope
from circuit.spice.deck.statements import Statement
from circuit.spice.deck.words import names, split_options, words

_OPTIONS = (".option", ".options", ".opt")
_READ = {".tran", ".tran/op", ".temp", ".ic", ".global", ".title", *_OPTIONS}
_OUTPUT_AND_ANALYSES = """end op ac dc tf pz noise disto sens four fourier net print plot probe probe64 save meas
    measure width watch wave backanno nodeset savebias csparam protect unprotect prot unprot autoconverge"""
_INERT = {f".{name}" for name in _OUTPUT_AND_ANALYSES.split()}
_SIZING_OPTIONS = {"scale", "defl", "defw", "defad", "defas"}
_CIRCUIT_OPTIONS = {"tnom", "rshunt", "cshunt", "gshunt", "rseries"}
_TRAN_FLAGS = {"uic", "skipbp", "startup", "steady", "nodiscard", "step"}
_INITIAL = re.compile(r"(?<![^ ,])([vi]) ?\(((?:[^()]|\([^()]*\))+)\) ?= ?", re.I)
_STEPS_IN_A_RUN = 1000  # LTspice needs no step


def report_unread(block: Block, notes: Notes) -> None:
    for statement in block.directives:
        keyword = statement.keyword
        with notes.at(statement.place, keyword):
            if keyword in (".step", ".mc", ".wcase"):
                notes.warn(f"{keyword} is left out: the deck is read once, with its values as written", statement.place)
            elif keyword in _OPTIONS:
                keys = split_options(statement.rest)[1].keys()
                for key in sorted(keys & _CIRCUIT_OPTIONS):
                    notes.warn(f"the option {key} is left out", statement.place)
                if sizing := sorted(keys & _SIZING_OPTIONS):
                    raise UnsupportedError(f"{sizing[0]} is not supported; give each transistor its own size")
            elif keyword == ".title" and "*ng_script" in statement.text.lower():
                notes.warn("*ng_script would make ngspice run this file as commands; it is left out", statement.place)
            elif keyword not in _READ and keyword not in _INERT and not keyword.startswith(".probe"):
                raise UnsupportedError("this directive is not supported")


def global_nets(block: Block) -> set[str]:
    own = {name.lower() for statement in _lines(block, ".global") for name in names(statement.rest)}
    return own.union(*map(global_nets, block.subcircuits.values()))


def title(block: Block, first_line: str) -> str:
    plain = re.sub(r"(?i)^[* ]*(\.title\b\s*)?", "", first_line)
    return next((statement.rest for statement in _lines(block, ".title")), plain)


def temperature(block: Block, scope: Scope) -> float | None:
    """`.temp` wins over the option, as in ngspice."""
    notes = scope.reading.notes
    for statement in [*reversed(_lines(block, ".temp")), *reversed(_lines(block, *_OPTIONS))]:
        with notes.at(statement.place, statement.keyword):
            if statement.keyword == ".temp":
                values = words(statement.rest.lstrip("= "))
            else:
                values = words(split_options(statement.rest)[1].get("temp", ""))
            if len(values) > 1:
                notes.warn("only the first temperature is used", statement.place)
            if values:
                return scope.number(values[0], statement.place)
    return None


def timing(block: Block, scope: Scope) -> Timing:
    """Of the longest run, should there be several."""
    notes = scope.reading.notes
    runs: list[Timing] = []
    for statement in _lines(block, ".tran", ".tran/op"):
        with notes.at(statement.place, ".tran"):
            bare = split_options(statement.rest)[0]
            flags = {word.lower() for word in bare} & _TRAN_FLAGS
            times = [scope.number(word, statement.place) for word in bare if word.lower() not in flags]
            step, stop = times[:2] if len(times) > 1 else (0.0, sum(times))
            if stop <= 0 or step < 0 or len(times) > 4:
                raise InputError(f"got {quoted(statement.rest)}; expected a step and a positive stop time")
            if "startup" in flags:
                notes.warn("startup is left out: the supplies are on from the first instant", statement.place)
            if runs:
                notes.warn("there is more than one .tran; the longest is used", statement.place)
            runs.append(Timing(step or stop / _STEPS_IN_A_RUN, stop, bool(flags & {"uic", "skipbp"})))
    return max(runs, key=lambda run: (run.stop, run.step, run.uic), default=Timing())


def initial_voltages(instance: Instance) -> Iterator[tuple[str, float, Statement]]:
    notes = instance.scope.reading.notes
    for statement in _lines(instance.block, ".ic"):
        with notes.at(statement.place, ".ic"):
            notes.spend(len(statement.text) // 8)
            before, *fields = _INITIAL.split(statement.rest)
            if before.strip():
                raise InputError("expected V(node)=value")
            for quantity, target, text in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
                net, *reference = names(target) or [""]
                if quantity.lower() == "i" or any(instance.net(other) != "0" for other in reference):
                    notes.warn(
                        f".ic of {quoted(f'{quantity}({target})')} is left out; put IC= on the part", statement.place
                    )
                else:
                    yield instance.net(net), instance.scope.number(text.strip(" ,"), statement.place), statement


def _lines(block: Block, *keywords: str) -> list[Statement]:
    return [statement for statement in block.directives if statement.keyword in keywords]
