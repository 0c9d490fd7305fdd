"""A scenario's text as the page's panels need it: its parts and their values, its arrows, sliders, and any mistake."""

from rabbitsim.errors import InputError
from rabbitsim.playground.draft import Draft, as_file
from rabbitsim.playground.editing.mentions import Mention, mentions
from rabbitsim.playground.editing.parts import LISTS, NOUNS, WHOLE, Part, get, parts_of
from rabbitsim.playground.forms import values_of
from rabbitsim.playground.help import ARROWS
from rabbitsim.playground.opening import opened
from rabbitsim.playground.sliders import sliders
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario.location import plain_key
from rabbitsim.scenario.recognition import FileKind, kind_of
from rabbitsim.text import printable


def described(draft: Draft) -> Json:
    """As much as can be told before a mistake stands in the way."""
    found: Json = {}
    try:
        if kind_of(file := as_file(draft.text)) is not FileKind.SCENARIO:
            return {"pasted": opened(file)}
        found["parts"] = {part.id: _part(draft, part) for part in (WHOLE, *parts_of(draft.typed))}
        found["arrows"] = [_arrow(each, *each.arrow) for each in mentions(draft.typed) if each.arrow]
        found["sliders"] = list(sliders(draft.unchecked))
        scenario, version = draft.scenario, draft.rehearsal.version
        found["version"] = version.name
        found |= {"title": printable(scenario.title), "description": printable(scenario.description)}
        found["unconnected"] = [printable(part.name) for part in draft.unconnected]
    except InputError as error:
        found["mistake"] = mistake(error)
    return found


def _part(draft: Draft, part: Part) -> Json:
    data = draft.typed
    holder, name = get(data, [part.section]), int(part.name) if part.section in LISTS else part.name
    values = values_of(data, part)
    label = f"{NOUNS[part.section]} {part.name}" if part.section else "the scenario"
    if part.section == "bindings":
        label = f"binding {values.get('exchange', '')} → {values.get('queue') or values.get('to_exchange', '')}"
        label += f" ({values['key']})" if "key" in values else ""
    return {"label": printable(label), "values": values, "line": holder.places.get(name) if part.section else None}


def _arrow(mention: Mention, source: Part, target: Part) -> Json:
    about = printable(ARROWS[mention.fields[0]].format(source=source.name, target=target.name))
    return {"ends": [source.id, target.id], "owner": mention.owner.id, "fields": mention.fields, "about": about}


def mistake(error: InputError) -> Json:
    """With the part and the field to which it belongs, where it has them."""
    section = plain_key(str(error.path[0])) if error.path else ""
    part, keys = WHOLE, error.path
    if section in NOUNS and len(error.path) > 1:
        part, keys = Part(section, str(error.path[1])), error.path[2:]
    return {
        "text": printable(error.problem),
        "line": error.line,
        "part": part.id if error.path else None,
        "field": ".".join(map(str, keys[:2])),
        "cause": printable(error.cause or error.problem),
    }
