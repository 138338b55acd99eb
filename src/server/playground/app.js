// The page's controls, and the conversation so far.

import { ApiError, events, send } from "./api.js";
import { byId, make } from "./dom.js";
import { snippets } from "./snippets.js";
import { Turn } from "./turn.js";

/** @typedef {import("./api.js").Json} Json */

/** @type {Record<number, string>} */
const ADVICE = {
  401: "Add a valid key in Settings, then ask again.",
  403: "This key may not do that. Choose another key, model or knowledge base in Settings.",
  404: "Check the model and the knowledge base in Settings.",
  429: "A limit was reached. Wait a moment, then ask again.",
};
const GENERAL_ADVICE = "Ask again. If it keeps failing, run “fx-proxy doctor” on the server.";

const fields = { key: byId("key", HTMLInputElement), model: byId("model", HTMLInputElement), base: byId("base", HTMLInputElement) };
const question = byId("question", HTMLTextAreaElement);
/** @param {string} id */
const part = (id) => byId(id, HTMLElement);
const settings = () => ({ key: fields.key.value.trim(), model: fields.model.value.trim(), base: fields.base.value.trim() });
/** @param {string} message */
const announce = (message) => part("status").replaceChildren(message);

/** @type {AbortController | undefined} */
let running;
/** @type {{items: Json[], previous?: string}} The items serve where nothing is stored. */
let history = { items: [] };

/** @param {boolean} open */
function showSettings(open) {
  part("settings").hidden = !open;
  part("toggle").ariaExpanded = String(open);
  if (open) fields.key.focus();
}

async function refresh() {
  const now = settings();
  const list = (/** @type {string} */ path) => send(path, { ...now, base: "" }).then((reply) => reply.json(), () => ({}));
  const [health, models, bases] = await Promise.all(["health", "v1/models", "v1/vector_stores"].map(list));
  for (const [id, { data = [] }] of Object.entries({ models, bases })) {
    part(id).replaceChildren(...data.map((/** @type {Json} */ entry) => make("option", { value: entry.id })));
  }
  fields.model.placeholder = health.model ?? models.data?.[0]?.id ?? "The server's default";
  part("keyless").hidden = !health.needs_key || now.key !== "" || now.model === "fx/extractive";
  // Under proxy keys, even that model needs one.
  part("extractive").hidden = !models.data?.some((/** @type {Json} */ model) => model.id === "fx/extractive");
}

/** @param {string} text */
async function ask(text) {
  const [now, turn, past, message] = [settings(), new Turn(text), history, { role: "user", content: text }];
  const input = past.previous || !past.items.length ? text : [...past.items, message];
  const request = { ...(now.model && { model: now.model }), input, ...(past.previous && { previous_response_id: past.previous }) };
  const { signal } = setRunning(new AbortController());
  part("welcome").hidden = true;
  part("turns").append(turn.element);
  turn.element.scrollIntoView();
  /** @type {Json | undefined} */
  let response;
  try {
    for await (const event of events(request, now, signal)) {
      const follows = innerHeight + scrollY > document.body.scrollHeight - 120;
      turn.apply(event);
      if (event.response?.fx) response = event.response;
      if (follows) scrollTo(0, document.body.scrollHeight);
    }
    if (!response || response.error) throw new ApiError(response?.error.message ?? "The stream ended before the answer did.", 502);
    past.items.push(message, ...response.output);
    past.previous = response.store ? response.id : undefined;
    announce(response.status === "completed" ? "Answered." : "The answer was cut short.");
  } catch (error) {
    announce(signal.aborted ? "Stopped." : "");
    if (signal.aborted) turn.element.append(make("p", { className: "commentary" }, "Stopped. The model will not remember this turn."));
    else question.value ||= text;
    if (error instanceof ApiError) turn.fail(error.message, ADVICE[error.status] ?? GENERAL_ADVICE);
    else if (!signal.aborted) turn.fail(String(error), "Check that the server is running, and that the key has no stray characters.");
  }
  turn.finish(response, snippets(request, now), announce);
  setRunning(undefined);
}

/**
 * @template {AbortController | undefined} Controller
 * @param {Controller} controller
 * @returns {Controller}
 */
function setRunning(controller) {
  running = controller;
  [part("send").hidden, part("stop").hidden] = [Boolean(controller), !controller];
  if (controller) announce("Working… Press Esc to stop.");
  if (document.activeElement === document.body || document.activeElement?.closest("form")) question.focus();
  return controller;
}

part("ask").onsubmit = (event) => {
  event.preventDefault();
  const text = question.value.trim();
  if (!text || running) return;
  question.value = "";
  question.placeholder = "Ask a follow-up";
  ask(text);
};
question.onkeydown = (/** @type {KeyboardEvent} */ event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("ask", HTMLFormElement).requestSubmit();
};
document.onkeydown = (event) => void (event.key === "Escape" && running?.abort());
part("stop").onclick = () => running?.abort();
part("toggle").onclick = () => showSettings(part("toggle").ariaExpanded !== "true");
part("add-key").onclick = () => showSettings(true);
part("extractive").onclick = () => {
  fields.model.value = "fx/extractive";
  fields.model.dispatchEvent(new Event("change"));
  announce("Using fx/extractive.");
  question.focus();
};
part("clear").onclick = () => {
  running?.abort();
  history = { items: [] };
  part("turns").replaceChildren();
  part("welcome").hidden = false;
  question.placeholder = "Ask a question";
  question.focus();
};
for (const [name, field] of Object.entries(fields)) {
  field.value = sessionStorage.getItem(name) ?? "";
  field.onchange = () => {
    sessionStorage.setItem(name, field.value);
    // Stored responses belong to the key that made them.
    if (name === "key") history.previous = undefined;
    refresh();
  };
}
refresh();
