// A request as code. The key is never put in: each snippet reads it from FX_KEY.

import { ROOT, baseHeaders } from "./api.js";

/** @param {string} text */
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * The request holds only strings, lists and objects, whose JSON is also Python.
 * @param {import("./api.js").Json} request
 * @param {import("./api.js").Settings} settings
 * @returns {Record<string, string>}
 */
export function snippets(request, settings) {
  const [url, headers] = [JSON.stringify(`${ROOT}v1`), baseHeaders(settings)];
  const extra = Object.keys(headers).length ? JSON.stringify(headers) : "";
  const flags = Object.entries(headers).map(([name, value]) => `-H ${shellQuoted(`${name}: ${value}`)}`);
  const keywords = Object.entries(request).map(([name, value]) => `    ${name}=${JSON.stringify(value)},`);
  return {
    curl: [
      `curl ${shellQuoted(`${ROOT}v1/responses`)}`,
      ...(settings.key ? ['-H "Authorization: Bearer $FX_KEY"'] : []),
      ...flags,
      `-d ${shellQuoted(JSON.stringify(request))}`,
    ].join(" \\\n  "),
    Python: `import os
from openai import OpenAI

client = OpenAI(base_url=${url}, api_key=os.getenv("FX_KEY", "none")${extra && `, default_headers=${extra}`})
response = client.responses.create(
${keywords.join("\n")}
)
print(response.output_text)`,
    JavaScript: `import OpenAI from "openai";

const client = new OpenAI({ baseURL: ${url}, apiKey: process.env.FX_KEY ?? "none"${extra && `, defaultHeaders: ${extra}`} });
const response = await client.responses.create(${JSON.stringify(request, null, 2)});
console.log(response.output_text);`,
  };
}
