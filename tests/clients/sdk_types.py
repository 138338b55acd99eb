"""Checks requests to upstreams, and the events of our mock upstreams, against the official SDKs' own types."""

import json
import sys
import types
import typing
from collections.abc import Iterable, Sequence
from pathlib import Path

import pydantic
import typing_extensions
from anthropic.types import RawMessageStreamEvent
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

REQUESTS = {
    "chat": CompletionCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
    "anthropic": MessageCreateParamsStreaming,
}
EVENTS = {"responses": ResponseStreamEvent, "anthropic": RawMessageStreamEvent}


def faults(value: object, kind: typing.Any, path: str) -> list[str]:
    """pydantic checks an Iterable only when it is read, and lets unknown keys pass, so requests are checked here."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, option, path) for option in arguments), key=len)
    if origin in (typing.Required, typing.Annotated):
        return faults(value, arguments[0], path)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{path} is not one of {arguments}"] * 2
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        fields = typing.get_type_hints(kind, include_extras=True)
        required = [name for name, field in fields.items() if typing.get_origin(field) is typing.Required]
        found = [f"{path}.{name} is missing" for name in required if name not in value]
        for name, inner in value.items():
            found += faults(inner, fields[name], f"{path}.{name}") if name in fields else [f"{path}.{name} is unknown"]
        return found
    is_list = origin in (list, Iterable, Sequence) or getattr(origin, "__name__", "") == "SequenceNotStr"
    if is_list and isinstance(value, list):
        return [fault for at, inner in enumerate(value) for fault in faults(inner, arguments[0], f"{path}[{at}]")]
    plain = origin or kind
    is_plain = plain in (str, int, float, bool, dict, object, types.NoneType)
    return [] if is_plain and isinstance(value, plain) else [f"{path} is not {kind}"] * 3


protocol, sent = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
assert sent["requests"]
assert faults(sent["requests"][0] | {"made_up": 1}, REQUESTS[protocol], "") == [".made_up is unknown"]
for request in sent["requests"]:
    assert not (found := faults(request, REQUESTS[protocol], "")), (found, request)
for event in sent["events"] if protocol in EVENTS else []:
    pydantic.TypeAdapter(EVENTS[protocol]).validate_python(event)
