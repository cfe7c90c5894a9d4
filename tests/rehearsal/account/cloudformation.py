"""Creating and updating stacks, one resource at a time."""

import json
import uuid
from dataclasses import dataclass, field

from tests.rehearsal.account.resources import INERT, MAKERS
from tests.rehearsal.account.template import Made, creation_order, is_custom, pseudo_parameters, resolve


class DeployError(Exception):
    pass


@dataclass(frozen=True)
class Resource:
    stack: str
    id: str
    type: str
    properties: dict = field(repr=False)
    before: "Resource | None" = field(repr=False)

    def named(self, key):
        """Its given name, or one such as CloudFormation generates."""
        return self.properties.get(key) or f"{self.stack}-{self.id}"[-64:]


class CloudFormation:
    def __init__(self, account):
        self.account, self.resources, self.outputs, self._made = account, {}, {}, {}

    def deploy(self, stack, template):
        made = self._made.setdefault(stack, pseudo_parameters(stack))
        if template.keys() & {"Conditions", "Mappings", "Transform"}:
            raise NotImplementedError(f"Teach the rehearsal the sections of {stack}.")
        for name in creation_order(template["Resources"]):
            declared, before = template["Resources"][name], self.resources.get((stack, name))
            resource = Resource(stack, name, declared["Type"], resolve(declared.get("Properties", {}), made), before)
            if before is None or before.properties != resource.properties:
                try:
                    made[name] = self._make(resource, made.get(name))
                except Exception as error:
                    raise DeployError(f"{stack} {name}: {type(error).__name__}: {error}") from error
                self.resources[stack, name] = resource
        self.outputs |= {name: resolve(item["Value"], made) for name, item in template.get("Outputs", {}).items()}

    def of_type(self, kind):
        return [resource for resource in self.resources.values() if resource.type == kind]

    def delete_custom_resources(self):
        for resource in reversed(self.resources.values()):
            if is_custom(resource.type):
                self._ask(resource, "Delete", PhysicalResourceId=self._made[resource.stack][resource.id].ref)

    def _make(self, resource, made):
        if is_custom(resource.type):
            if made is None:
                return self._ask(resource, "Create")
            old = _as_text(resource.before.properties)
            return self._ask(resource, "Update", PhysicalResourceId=made.ref, OldResourceProperties=old)
        if resource.type in MAKERS:
            return MAKERS[resource.type](self.account, resource) or Made(resource.id)
        if resource.type.startswith(INERT):
            return Made(resource.id, {"GroupId": resource.id, "Arn": resource.id})
        raise NotImplementedError(f"Teach the rehearsal {resource.type}.")

    def _ask(self, resource, request_type, **more):
        gateway, token = self.account.gateway, resource.properties["ServiceToken"]
        identity = {
            "StackId": self._made[resource.stack]["AWS::StackId"].ref,
            "RequestId": str(uuid.uuid4()),
            "LogicalResourceId": resource.id,
        }
        event = {"RequestType": request_type, "ResourceType": resource.type, "ServiceToken": token, **identity, **more}
        event |= {"ResourceProperties": _as_text(resource.properties)}
        event |= {"ResponseURL": f"{gateway.url}/{identity['RequestId']}"}
        outcome = self.account.functions[token.rpartition(":")[2]].invoke(event)
        body = gateway.uploads.get(f"/{identity['RequestId']}")
        if body is None:
            raise DeployError(f"The function sent no answer. {outcome.error}")
        answer = json.loads(body)
        if answer["Status"] != "SUCCESS" or len(body) > 4096 or not identity.items() <= answer.items():
            raise DeployError(f"{answer}\n{outcome.log}")
        return Made(answer["PhysicalResourceId"], answer.get("Data", {}))


def _as_text(value):
    """A custom resource gets every number and boolean as a string."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return value if isinstance(value, str) else json.dumps(value)
