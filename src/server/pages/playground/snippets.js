// A request as code. The key is never put in: a snippet reads it from FX_KEY, or like the page sends none.

import { ROOT, baseHeaders } from "../chat/api.js";

const SET_KEY = "Set the variable FX_KEY to your key.";
const NO_KEY = "Like the playground, this sends no key. The earlier answers would not be found with one.";

/** @type {(text: string) => string} */
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @type {(value: unknown) => string} */
function python(value) {
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (value === null || typeof value === "boolean") return value === null ? "None" : value ? "True" : "False";
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map(([name, inner]) => `${python(name)}: ${python(inner)}`).join(", ")}}`;
}

/** @type {(request: Json, connection: Connection) => Record<string, string>} */
export function snippets(request, connection) {
  const [url, headers, hasKey] = [JSON.stringify(`${ROOT}v1`), baseHeaders(connection), Boolean(connection.key)];
  const note = hasKey ? SET_KEY : NO_KEY;
  const flags = Object.entries(headers).map(([name, value]) => `-H ${shellQuoted(`${name}: ${value}`)}`);
  const pythonHeaders = [...Object.entries(headers).map((pair) => pair.map(python).join(": ")), ...(hasKey ? [] : ['"Authorization": omit'])];
  const keywords = Object.entries(request).map(([name, value]) => `${name}=${python(value)}`);
  if (pythonHeaders.length) keywords.push(`extra_headers={${pythonHeaders.join(", ")}}`);
  const scriptHeaders = JSON.stringify({ ...headers, ...(!hasKey && { Authorization: null }) });
  return {
    curl: [
      `${hasKey ? `# ${SET_KEY}\n` : ""}curl ${shellQuoted(`${ROOT}v1/responses`)}`,
      ...(hasKey ? ['-H "Authorization: Bearer $FX_KEY"'] : []),
      ...flags,
      `-d ${shellQuoted(JSON.stringify(request))}`,
    ].join(" \\\n  "),
    Python: `# Run: pip install openai. ${note}
${hasKey ? "import os\nfrom openai import OpenAI" : "from openai import OpenAI, omit"}

client = OpenAI(base_url=${url}, api_key=${hasKey ? 'os.environ["FX_KEY"]' : '"unused"'})
response = client.responses.create(
${keywords.map((keyword) => `    ${keyword},`).join("\n")}
)
print(response.output_text)`,
    JavaScript: `// Run: npm install openai, and save this as ask.mjs. ${note}
import OpenAI from "openai";

const client = new OpenAI({ baseURL: ${url}, apiKey: ${hasKey ? "process.env.FX_KEY" : '"unused"'}, defaultHeaders: ${scriptHeaders} });
const response = await client.responses.create(${JSON.stringify(request, null, 2)});
console.log(response.output_text);`,
  };
}
