"""CloudFormation's language: references, intrinsic functions and the order of creation."""

import re
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from tests.rehearsal.account import ACCOUNT, REGION

NO_VALUE = object()
_VARIABLE = re.compile(r"\$\{([^!}][^}]*)\}")


@dataclass(frozen=True)
class Made:
    """What Ref and Fn::GetAtt give for a resource."""

    ref: object
    attributes: dict = field(default_factory=dict)


def pseudo_parameters(stack):
    values = {
        "AccountId": ACCOUNT,
        "Region": REGION,
        "Partition": "aws",
        "URLSuffix": "amazonaws.com",
        "StackName": stack,
        "StackId": f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/{stack}/1",
        "NoValue": NO_VALUE,
    }
    return {f"AWS::{name}": Made(value) for name, value in values.items()}


def resolve(value, made):
    if isinstance(value, list):
        return [item for item in (resolve(item, made) for item in value) if item is not NO_VALUE]
    if not isinstance(value, dict):
        return value
    resolved = {key: resolve(item, made) for key, item in value.items()}
    match list(resolved.items()):
        case [("Ref", name)]:
            return made[name].ref
        case [("Fn::GetAtt", [name, attribute])]:
            return made[name].attributes[attribute]
        case [("Fn::Join", [separator, parts])]:
            return separator.join(map(str, parts))
        case [("Fn::Select", [index, items])]:
            return items[int(index)]
        case [("Fn::Split", [separator, text])]:
            return text.split(separator)
        case [("Fn::GetAZs", _)]:
            return [REGION + letter for letter in "abc"]
        case [("Fn::Sub", str(text))]:
            return _VARIABLE.sub(lambda found: resolve(_reference(found[1]), made), text)
        case [(function, _)] if function.startswith("Fn::"):
            raise NotImplementedError(f"Teach the rehearsal {function}.")
    return {key: item for key, item in resolved.items() if item is not NO_VALUE}


def creation_order(resources):
    """Any order that the template allows may happen. This one is hostile: custom resources come as soon as they may,
    and permissions as late, so a missing dependency shows."""
    sorter = TopologicalSorter({name: needs(resource) & resources.keys() for name, resource in resources.items()})
    sorter.prepare()
    ready, order = [], []
    customs = [name for name, resource in resources.items() if is_custom(resource["Type"])]
    urgent = {name for custom in customs for name in _with_needs(custom, resources)}
    while sorter.is_active():
        ready += sorter.get_ready()
        ready.sort(key=lambda name: (name not in urgent, resources[name]["Type"].endswith("Policy"), name))
        order.append(ready.pop(0))
        sorter.done(order[-1])
    return order


def is_custom(kind):
    return kind.startswith("Custom::") or kind == "AWS::CloudFormation::CustomResource"


def needs(resource):
    return set(listed(resource.get("DependsOn", []))) | set(_mentions(resource.get("Properties", {})))


def listed(value):
    return value if isinstance(value, list) else [value]


def _with_needs(name, resources):
    found, waiting = set(), {name}
    while waiting:
        found |= waiting
        waiting = {need for name in waiting for need in needs(resources[name]) & resources.keys()} - found
    return found


def _reference(variable):
    return {"Fn::GetAtt": variable.split(".", 1)} if "." in variable else {"Ref": variable}


def _mentions(value):
    match value:
        case {"Ref": str(name)} | {"Fn::GetAtt": [str(name), _]}:
            yield name
        case {"Fn::Sub": str(text)}:
            yield from (variable.partition(".")[0] for variable in _VARIABLE.findall(text))
        case dict():
            yield from _mentions(list(value.values()))
        case list():
            for item in value:
                yield from _mentions(item)
