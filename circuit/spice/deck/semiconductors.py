"""Diodes and transistors."""

from circuit.errors import InputError, quoted
from circuit.spice.deck.functions import apply, substitute
from circuit.spice.deck.instances import ACROSS, Element, positive, refuse_others, scaled
from circuit.spice.deck.model import Model, Part
from circuit.spice.deck.models import find_model, require_known
from circuit.spice.deck.terms import Term
from circuit.spice.deck.words import assignments, names, split_options

OPTIONS = {
    "D": {"area", "pj", "m", "temp", "dtemp"},
    "Q": {"area", "areab", "areac", "m", "temp", "dtemp"},
    "J": {"area", "m", "temp", "dtemp"},
    "M": {"l", "w", "ad", "as", "pd", "ps", "nrd", "nrs", "m", "temp", "dtemp"},
}
"""The allow-list: no other word of a part's line reaches ngspice."""
_KINDS = {"D": ("d",), "Q": ("npn", "pnp"), "J": ("njf", "pjf"), "M": ("nmos", "pmos", "vdmos")}
_IDEAL = {"ron", "roff", "vfwd", "vrev", "rrev"}


def semiconductor(element: Element) -> list[Part]:
    nodes = element.take_nets(2 if element.kind == "D" else 3)
    following = names(assignments(element.rest)[0])
    if element.kind in "QM" and len(following) > 1 and not element.instance.owner_of_model(following[0]):
        nodes += (element.instance.net(element.take_names(1)[0].strip("[]")),)  # PSpice brackets a substrate
    bare, options = split_options(element.rest)
    if not bare:
        raise InputError("has no model")
    model = find_model(element, bare[0], *_KINDS[element.kind])
    extras = [word for word in bare[1:] if word.lower() != "off"]
    if len(extras) > (element.kind != "M"):
        raise InputError(f"got {quoted(' '.join(extras))} after the model; expected key=value")
    options.update(zip(["area"], extras, strict=False))
    copies = element.take_copies(options)
    refuse_others(options.keys() - OPTIONS[element.kind])
    values = {key: element.number(text) for key, text in options.items()} | ({"m": copies} if copies != 1 else {})

    if model.kind == "d" and model.parameters.keys() & _IDEAL:
        current = scaled(_ideal_diode(model, bare[0]), copies * values.get("area", 1.0))
        return [element.part(nodes, formula=current)]
    require_known(model, bare[0])
    if model.kind == "vdmos":
        nodes = nodes[:3]  # LTspice writes the source twice
    elif element.kind == "M":
        if len(nodes) < 4:
            raise InputError("has too few nodes")
        sizes = {key: value for key, value in model.parameters.items() if key in ("l", "w")}  # PSpice's defaults
        values = sizes | values
        model = Model(model.kind, {key: value for key, value in model.parameters.items() if key not in sizes})
    state = "off" if len(extras) < len(bare) - 1 else ""
    return [element.part(nodes, model=model, options=values, state=state)]


def _ideal_diode(model: Model, name: str) -> Term:
    """LTspice's diode of straight lines."""
    given = model.parameters
    refuse_others(given.keys() - _IDEAL, f" in the model {quoted(name)}")
    ron, roff = positive(given.get("ron", 1.0), "ron"), positive(given.get("roff", 1e12), "roff")
    knee = "uramp(v - knee)*(1/r - 1/roff)"
    terms = [apply("/", ACROSS, roff), substitute(knee, v=ACROSS, knee=given.get("vfwd", 0.0), r=ron, roff=roff)]
    if "vrev" in given:
        rrev = positive(given.get("rrev", ron), "rrev")
        terms.append(apply("-", substitute(knee, v=apply("-", ACROSS), knee=abs(given["vrev"]), r=rrev, roff=roff)))
    return apply("+", *terms)
