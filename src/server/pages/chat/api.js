// Talking to the server that served this file, which may be below a path.

export const ROOT = new URL("../..", import.meta.url).href;

/** @type {(connection: Connection) => Record<string, string>} */
export function baseHeaders({ base = "" }) {
  const [org, repo] = base.split("/");
  return repo ? { "x-org": org, "x-repo": repo } : base ? { "x-kb": base } : {};
}

/** @type {(path: string, connection: Connection, body?: Json, signal?: AbortSignal) => Promise<Response>} Rejects with a Fault. */
export async function send(path, connection, body, signal) {
  const given = Object.entries({ ...baseHeaders(connection), ...(connection.key && { authorization: `Bearer ${connection.key}` }) });
  // A header can hold only bytes.
  const headers = Object.fromEntries(given.map(([name, text]) => [name, String.fromCharCode(...new TextEncoder().encode(text))]));
  const options = { headers, signal, method: body ? "POST" : "GET", body: JSON.stringify(body) };
  const reply = await fetch(ROOT + path, { ...options, credentials: "omit" }).catch(unreachable);
  if (reply.ok) return reply;
  throw { message: reply.statusText, ...(await reply.json().catch(() => ({}))).error, status: reply.status };
}

/** @returns {never} */
function unreachable() {
  throw { status: 0, message: "" };
}

/** @type {(request: Json, connection: Connection, signal: AbortSignal) => AsyncGenerator<Json>} */
export async function* events(request, connection, signal) {
  const reply = await send("v1/responses", connection, { ...request, stream: true }, signal);
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; (read = await reader?.read().catch(unreachable))?.value; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data: {")).map((line) => JSON.parse(line.slice(5)));
  }
}
