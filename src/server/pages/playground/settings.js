// The key, the model and the knowledge base. Each is kept in the tab as it is typed, and checked with the server.

import { send } from "../chat/api.js";
import { kept, make } from "../chat/dom.js";

export const EXTRACTIVE = "fx/extractive";
/** The cheapest request that shows whether the upstream takes a key. */
const PROBE = { input: "Hi", max_output_tokens: 16, tool_choice: "none", store: false };

/** @type {(id: string) => HTMLInputElement} */
export const part = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
export const settings = () => ({ key: part("key").value.trim(), model: part("model").value.trim(), base: part("base").value.trim() });

/** @param {boolean} isOpen */
export function showSettings(isOpen) {
  part("settings").hidden = !isOpen;
  part("toggle").ariaExpanded = String(isOpen);
  part(isOpen ? "key" : "toggle").focus();
}

/** @type {(path: string, key: string, body?: Json) => Promise<Json>} The reply, or else its `fault`. */
const tryRoute = (path, key, body) => send(path, { key }, body).then((reply) => reply.json(), (fault) => ({ fault }));

/** @type {Map<string, Json>} */
const probes = new Map();

/** @type {(key: string, models: Json) => Promise<Fault | undefined>} */
async function faultOfKey(key, models) {
  if (models.fault) return models.fault;
  // Without proxy keys, only the upstream can judge a key.
  if ((await tryRoute("v1/models", "")).fault?.status === 401 && (await tryRoute("v1/models", `${key}x`)).fault) return;
  const { fault } = probes.get(key) ?? (await tryRoute("v1/responses", key, { ...PROBE, model: settings().model || undefined }));
  if (fault?.status !== 0) probes.set(key, { fault });
  return fault && [0, 401].includes(fault.status) ? fault : undefined;
}

/** @type {(fault: Fault | undefined) => string} */
function verdictOn(fault) {
  if (!fault) return "The key is accepted.";
  if (fault.code === "not_allowed_for_public_key") return "This is a public key. Leave the knowledge base empty: the key has its own.";
  return fault.status ? `The key is refused. ${fault.message}` : "The server cannot be reached, so the key is not checked.";
}

async function refresh() {
  const { key, model } = settings();
  const [health, models, bases] = await Promise.all(["health", "v1/models", "v1/vector_stores?limit=100"].map((path) => tryRoute(path, key)));
  const fault = key ? await faultOfKey(key, models) : undefined;
  if (key !== settings().key) return;
  for (const [id, { data = [] }] of Object.entries({ models, bases })) {
    part(id).replaceChildren(...data.map((/** @type {Json} */ entry) => make("option", { value: entry.id })));
  }
  part("model").placeholder = models.data?.[0]?.id ?? "The server's default";
  part("verdict").textContent = key && verdictOn(fault);
  part("key").ariaInvalid = String(Boolean(fault?.status) && fault?.code !== "not_allowed_for_public_key");
  part("keyless").hidden = !health.needs_key || key !== "" || (model === EXTRACTIVE && !models.fault);
  part("quoting").hidden = part("keyless").hidden || !models.data?.some((/** @type {Json} */ listed) => listed.id === EXTRACTIVE);
}

export function startSettings() {
  let timer = 0;
  for (const name of ["key", "model", "base"]) {
    part(name).value = kept(`fx-${name}`) ?? "";
    part(name).oninput = () => {
      kept(`fx-${name}`, part(name).value);
      clearTimeout(timer);
      timer = setTimeout(refresh, 400);
    };
  }
  refresh();
}
