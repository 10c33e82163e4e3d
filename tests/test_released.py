"""A program written against a release keeps working: its names, parameters, flags and config keys stay."""

import json
from pathlib import Path

import pytest

import pcloud
from tests import interface

RELEASES = sorted((Path(__file__).parent / "stored").glob("interface-*.json"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# Defaults that gave wrong results. A scale of 1 took a survey in feet for one in metres; None asks the file.
CORRECTED = {("scale", 1.0): None}


def breaks(before, now):
    """Why a call that fitted the parameters `before` may not fit those of `now`, or mean something else."""
    if now is None:
        return ["it is no longer callable"]
    named, faults = {parameter[0]: parameter for parameter in now}, []
    for place, (name, kind, *default) in enumerate(before):
        if kind.startswith("VAR_"):
            kept = any(other[1] == kind for other in now)
        elif kind in POSITIONAL:
            kept = place < len(now) and now[place][:2] == [name, kind]
        else:
            kept = name in named
        corrected = [[new] for old, new in CORRECTED.items() if old == (name, *default)]
        if not kept or (default and named[name][2:] not in [default, *corrected]):
            faults.append(f"{name} is gone, has moved or has another default")
    old = {name for name, *_ in before}
    added = [name for name, kind, *default in now if not (name in old or default or kind.startswith("VAR_"))]
    return faults + [f"{name} is new and required" for name in added]


@pytest.mark.parametrize("path", RELEASES, ids=lambda path: path.stem)
def test_all_that_a_release_offered_is_still_offered(path):
    released, faults = json.loads(path.read_bytes()), []
    for target, members in released["names"].items():
        value = interface.imported(*target.split(":"))
        now = interface.interface_of(value)
        for member, before in members.items():
            if member not in now:
                faults.append(f"{target}.{member} is gone")
            elif before is not None:
                faults += [f"{target}.{member}: {fault}" for fault in breaks(before, now[member])]
    for command, flags in released["flags"].items():
        faults += [f"{command} lacks {flag}" for flag in set(flags) - set(interface.flags(command))]
    for config, keys in released["keys"].items():
        faults += [f"{config} lacks {key}" for key in set(keys) - set(interface.config_keys(config))]
    assert not faults
    configs = {path.stem for path in (interface.ROOT / "configs").glob("*.yaml")}
    assert configs >= set(released["shipped"]["configs"])
    assert set(pcloud.inference.shipped_names()) >= set(released["shipped"]["models"])


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        (lambda a, b=1, *, c=2: None, False),
        (lambda a, b=1, d=0, *, e=3, c=2: None, False),
        (lambda b=1, a=0, *, c=2: None, True),
        (lambda a, b=5, *, c=2: None, True),
        (lambda a, b=1, *, d=2: None, True),
        (lambda a, b=1, *, c=2, d: None, True),
    ],
)
def test_what_counts_as_a_break(now, broken):
    before = interface.parameters(lambda a, b=1, *, c=2: None)
    assert bool(breaks(before, interface.parameters(now))) == broken
