// A search and a tool of the client's own, with the official SDK.

import assert from "node:assert/strict";
import OpenAI from "openai";

const { responses } = new OpenAI({ baseURL: `${process.argv[2]}/v1`, apiKey: "key" });
const tools = [{ type: "web_search" }, { type: "function", name: "weather", parameters: { type: "object" } }];

for (const send of [(body) => responses.create(body), (body) => responses.stream(body).finalResponse()]) {
  for (const store of [true, false]) {
    const question = { role: "user", content: "When is high water?" };
    const first = await send({ model: "m", tools, store, input: [question] });
    const { call_id } = first.output.find((item) => item.type === "function_call");
    const result = { type: "function_call_output", call_id, output: "drizzle" };
    const history = store ? { previous_response_id: first.id, input: [result] } : { input: [question, ...first.output, result] };
    const second = await send({ model: "m", tools, store, ...history });
    assert.match(second.output_text, /^Wet 🌊 \(\[127\.0\.0\.1\]\(/);
    assert.equal(second.output.at(-1).content[0].annotations.length, 1);
  }
}
