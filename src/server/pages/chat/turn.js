// A turn as data: what it asks, and what its events make of it.

/** What the server puts in the place of a marker. Any other span is the model's own text. */
const OUR_LINK = /^\(\[[^\]]*\]\([^()]*\)\)$/;
const MAX_VISITORS_HISTORY = 4000;

/** @type {(turn: Turn, event: Json) => void} */
export function apply(turn, { type, output_index: at, item, delta, annotation, response }) {
  if (item) turn.items[at] = { text: "", ...turn.items[at], ...item, content: undefined, encrypted_content: undefined };
  if (type.endsWith("_text.delta")) turn.items[at].text += delta;
  if (annotation) turn.citations.push({ ...annotation, item: at });
  if (!response?.fx?.stop_reason) return;
  const { id, status, store, error, fx, model, usage } = response;
  Object.assign(turn, { id, state: status, isStored: store, facts: { model, usage }, fault: error && { ...error, status: 502 } });
  turn.citations.forEach((citation, at) => Object.assign(citation, fx.citations[at]));
  turn.items.filter((item) => item.type.endsWith("_call")).forEach((call, at) => (call.error = fx.tools[at]?.error));
}

/** @type {(turn: Turn) => boolean} */
export const hasAnswer = ({ state }) => state === "completed" || state === "incomplete";

/** @type {(turn: Turn) => string} */
export const answerOf = ({ items }) =>
  items.filter((item) => item.type === "message" && item.phase !== "commentary").map((item) => item.text).join("\n\n");

/** @type {(turns: Turn[], question: string, isBrief: boolean) => Json} */
export function requestAfter(turns, question, isBrief) {
  const last = turns.findLast(hasAnswer), previous = last?.isStored ? last : undefined, input = [];
  // The server has no turn that was stopped, yet the next question may be about it.
  const earlier = turns.slice(previous ? turns.indexOf(previous) + 1 : 0).filter(({ state }) => state !== "failed");
  let room = isBrief ? MAX_VISITORS_HISTORY - question.length : Infinity;
  for (const turn of earlier.reverse()) {
    const content = answerOf(turn).slice(0, isBrief ? MAX_VISITORS_HISTORY / 2 : Infinity);
    if ((room -= turn.question.length + content.length) < 0) break;
    input.unshift({ role: "user", content: turn.question }, ...(turn.output ?? [{ role: "assistant", content: content || "…" }]));
  }
  return { input: input.length ? [...input, { role: "user", content: question }] : question, previous_response_id: previous?.id };
}

/** @type {(turn: Turn, item: number) => string} An item's text, with `⁅3⁆` where citation 3 belongs. */
export function withMarks({ items, citations }, item) {
  // Spans count code points.
  const letters = [...items[item].text.replaceAll("⁅", "[")];
  for (const [number, note] of [...citations.entries()].filter(([, note]) => note.item === item).reverse()) {
    const end = note.end_index ?? note.index, isLink = OUR_LINK.test(letters.slice(note.start_index ?? end, end).join(""));
    const start = isLink ? note.start_index : end;
    letters.splice(start, end - start, `⁅${number}⁆`);
  }
  return letters.join("");
}

/** @type {(turn: Turn, words: Words) => string} */
export function statusOf({ state, citations }, words) {
  if (state !== "completed") return { running: words.working, incomplete: words.cutShort, stopped: words.stopped, failed: "" }[state];
  return citations.some(({ support }) => support !== "supported") ? words.flagged : citations.length ? words.answered : words.uncited;
}
