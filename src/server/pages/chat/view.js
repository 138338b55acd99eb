// What is shown of a turn's steps, answer and sources.

import { link, make } from "./dom.js";
import { render } from "./markdown.js";
import { withMarks } from "./turn.js";

/** @type {(citation: Json) => string} */
const placeOf = (citation) => citation.file_id ?? citation.url;
/** @type {(turn: Turn) => string[]} Each source once. Its number is its position, from 1. */
const placesOf = (turn) => [...new Set(turn.citations.map(placeOf))];
/** @type {(citation: Json) => "supported" | "partial" | "unsupported" | "unchecked"} */
const verdictOf = (citation) => citation.support ?? "unchecked";

/** @type {(turn: Turn, options: ChatOptions) => Node[]} */
export function answer(turn, { words, isForVisitors }) {
  const isRunning = turn.state === "running", places = placesOf(turn);
  const mark = (/** @type {number} */ at) => {
    const citation = turn.citations[at], number = places.indexOf(placeOf(citation)) + 1;
    const verdict = isRunning ? "supported" : verdictOf(citation), label = `${number}${verdict === "supported" ? "" : ` ${words[verdict]}`}`;
    return make("button", { type: "button", className: `cite ${verdict}`, value: number, ariaLabel: `${words.source} ${label}` }, label);
  };
  return turn.items.map(({ type, phase, text, status, action, queries, name, error }, at) => {
    if (type === "message") return make("div", { className: phase === "commentary" ? "aside" : "message" }, render(withMarks(turn, at), mark));
    if (type === "reasoning") return make("div", { className: "aside thought", tabIndex: 0, hidden: isForVisitors || !text }, text);
    const query = action?.query ?? queries?.[0], url = action?.url;
    const label = url ? [`${words.reading}: `, link(url, url)] : query ? [`${words.searching}: `, make("bdi", {}, query)] : name ?? type;
    const state = status === "in_progress" && !isRunning ? "failed" : status;
    return make("div", { className: `aside step ${state}` }, label, error && !isForVisitors && ` (${error})`);
  });
}

/** @type {(turn: Turn, words: Words) => HTMLElement | undefined} */
export function sources(turn, words) {
  const cards = placesOf(turn).map((place) => source(turn.citations.filter((citation) => placeOf(citation) === place), words));
  return cards[0] && make("ol", { className: "sources", ariaLabel: words.sources }, cards);
}

/** @type {(citations: Json[], words: Words) => HTMLElement} */
function source(citations, words) {
  const [{ url = "", title, filename, headings = [] }] = citations, shown = new Set();
  // A folder's page has no address, so its file is named.
  let where = filename ?? url.replace(/^(kb:\/\/[^/]*\/|https?:\/\/)|#.*/g, "");
  try {
    where = decodeURI(where);
  } catch {
    // It is shown as it came.
  }
  const evidence = citations.flatMap((citation) => {
    const { quote, unmatched_numbers: numbers = [] } = citation, verdict = verdictOf(citation);
    if (shown.size === shown.add(`${verdict}${numbers}${quote}`).size) return [];
    const note = numbers.length && ` ${words.missingNumbers} ${numbers.join(", ")}`;
    const prose = quote?.replace(/^(#+ |\|)|\|$/gm, "").replaceAll(" | ", " · ");
    return [make("p", { className: verdict }, make("strong", {}, words[verdict]), note), quote && make("blockquote", { dir: "auto" }, render(prose))];
  });
  // An address with no section opens at the quote's first words.
  const start = citations[0].quote?.match(/\p{L}+( \p{L}+){2,6}/u)?.[0];
  const name = link(start && !url.includes("#") ? `${url}#:~:text=${encodeURIComponent(start)}` : url, [title ?? filename, ...headings].join(" › "));
  return make("li", { tabIndex: -1 }, make("p", { dir: "auto" }, name), make("small", {}, where), evidence);
}
