// Talking to the server that served this page.

/** @typedef {{key: string, model: string, base: string}} Settings */
/** @typedef {Record<string, any>} Json */

/** The page may be served below a path, behind a reverse proxy. */
export const ROOT = new URL(".", location.href).href;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {Settings} settings
 * @returns {Record<string, string>}
 */
export function baseHeaders({ base }) {
  const [org, repo] = base.split("/");
  if (repo) return { "x-org": org, "x-repo": repo };
  return base ? { "x-kb": base } : {};
}

/**
 * @param {string} path
 * @param {Settings} settings
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function send(path, settings, options = {}) {
  const headers = { ...baseHeaders(settings), ...(settings.key && { authorization: `Bearer ${settings.key}` }) };
  const reply = await fetch(ROOT + path, { ...options, headers });
  if (reply.ok) return reply;
  const body = await reply.json().catch(() => ({}));
  throw new ApiError(body.error?.message ?? `The server answered ${reply.status}.`, reply.status);
}

/**
 * @param {Json} request
 * @param {Settings} settings
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Json>}
 */
export async function* events(request, settings, signal) {
  const body = JSON.stringify({ ...request, stream: true });
  const reply = await send("v1/responses", settings, { method: "POST", body, signal });
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data: {")).map((line) => JSON.parse(line.slice(5)));
  }
}
