"""Prints the signatures of kerf_attention or, given such a print, the calls that no longer mean the same."""

import inspect
import json
import sys
from pathlib import Path

import kerf_attention


def parameters(name):
    found = inspect.signature(getattr(kerf_attention, name)).parameters.values()
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found]


def breaks(name, old):
    new = parameters(name)
    for place, parameter in enumerate(old):
        same_place = new if parameter[1] == "KEYWORD_ONLY" else new[place : place + 1]
        if not any(
            p[0] == parameter[0] and parameter[2] in (None, p[2]) and p[1] in (parameter[1], "POSITIONAL_OR_KEYWORD")
            for p in same_place
        ):
            yield f"{name}: {parameter[0]} has changed"
    required = {p[0] for p in new if p[2] is None and not p[1].startswith("VAR_")}
    yield from (f"{name}: {added} is new and required" for added in required - {p[0] for p in old})


if len(sys.argv) == 1:
    print(json.dumps({name: parameters(name) for name in kerf_attention.__all__}))
else:
    released = json.loads(Path(sys.argv[1]).read_text())
    sys.exit("\n".join(line for name, old in released.items() for line in breaks(name, old)) or 0)
