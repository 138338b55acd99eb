"""A search and a tool of the client's own, with the official SDK checking every reply's shape."""

import sys
from itertools import product
from typing import Any

from openai import OpenAI
from openai.types.responses import Response

client = OpenAI(base_url=f"{sys.argv[1]}/v1", api_key="key", _strict_response_validation=True)
TOOLS: Any = [{"type": "web_search"}, {"type": "function", "name": "weather", "parameters": {"type": "object"}}]


def ask(streamed: bool, **request: Any) -> Response:
    if not streamed:
        return client.responses.create(model="m", tools=TOOLS, **request)
    with client.responses.stream(model="m", tools=TOOLS, **request) as stream:
        return stream.get_final_response()


for streamed, stored in product([False, True], repeat=2):
    question = {"role": "user", "content": "When is high water?"}
    first = ask(streamed, input=[question], store=stored)
    [call] = [item for item in first.output if item.type == "function_call"]
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "drizzle"}
    if stored:
        second = ask(streamed, input=[result], previous_response_id=first.id)
    else:
        second = ask(streamed, input=[question, *first.output, result], store=False)
    assert second.output_text.startswith("Wet 🌊 ([127.0.0.1]("), second

with client.chat.completions.stream(model="m", messages=[{"role": "user", "content": "tide table, drizzle"}]) as chat:
    assert chat.get_final_completion().choices[0].message.content == "Wet 🌊 [S1]."
