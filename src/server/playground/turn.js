// One question, and all that is shown of its answer.

import { link, make } from "./dom.js";
import { placeholder, render } from "./markdown.js";

/** @typedef {import("./api.js").Json} Json */

/** @type {Record<string, string>} */
const VERDICTS = { supported: "Supported", partial: "Partly supported", unsupported: "Not supported" };
/** What the server puts in the place of a marker. Any other span is the model's own text. */
const OUR_LINK = /^\(\[[^\]]*\]\([^()]*\)\)$/;

let turnsMade = 0;

export class Turn {
  #name = `turn-${++turnsMade}`;
  #began = performance.now();
  #body = make("div");
  /** @type {{item: Json, text: string, notes: Json[], view: HTMLElement}[]} */
  #items = [];
  /** @type {Json[]} Every citation of the turn, with its evidence once that has come. */
  #citations = [];
  /** @type {Set<number>} */
  #stale = new Set();

  /** @param {string} question */
  constructor(question) {
    this.element = make("article", { className: "turn" }, make("h2", { className: "question" }, question), this.#body);
  }

  /** @param {Json} event */
  apply(event) {
    const index = event.output_index;
    if (event.type === "response.output_item.added") {
      this.#items[index] = { item: event.item, text: "", notes: [], view: this.#body.appendChild(make("div")) };
    }
    const shown = this.#items[index];
    if (!shown) return;
    shown.item = event.item ?? shown.item;
    if (event.type.endsWith("_text.delta")) shown.text += event.delta;
    if (event.annotation) {
      shown.notes.push(event.annotation);
      this.#citations.push(event.annotation);
    }
    if (!this.#stale.size) requestAnimationFrame(() => this.#paint());
    this.#stale.add(index);
  }

  #paint() {
    for (const index of this.#stale) {
      const { item, text, notes, view } = this.#items[index];
      if (item.type === "message") {
        view.className = item.phase === "commentary" ? "commentary" : "message";
        view.replaceChildren(...render(this.#withPlaceholders(text, notes), (number) => this.#mark(number)));
      } else if (item.type === "reasoning") {
        if (text && !view.firstChild) view.append(make("details", { className: "thought" }, make("summary", {}, "Reasoning"), make("div")));
        view.querySelector("div")?.replaceChildren(text);
      } else {
        view.className = `step ${item.status}`;
        view.replaceChildren(...describe(item), item.error_text ? `: ${item.error_text}` : "");
      }
    }
    this.#stale.clear();
  }

  /**
   * Spans count code points, which is what spreading a string gives.
   * @param {string} text
   * @param {Json[]} notes
   * @returns {string}
   */
  #withPlaceholders(text, notes) {
    const letters = [...text.replaceAll("\uE000", "\uFFFD")];
    for (const note of notes.toReversed()) {
      const isOurLink = OUR_LINK.test(letters.slice(note.start_index, note.end_index).join(""));
      const start = isOurLink ? note.start_index : note.end_index;
      letters.splice(start, note.end_index - start, placeholder(this.#citations.indexOf(note)));
    }
    return letters.join("");
  }

  /**
   * @param {number} index
   * @returns {HTMLElement}
   */
  #mark(index) {
    const { title, quote, support } = this.#citations[index] ?? {};
    const properties = { href: `#${this.#name}-${index}`, title: quote ?? title, ariaLabel: `Citation ${index + 1}: ${title}. ${VERDICTS[support] ?? ""}` };
    return make("a", { ...properties, className: support && support !== "supported" ? "cite flagged" : "cite" }, String(index + 1));
  }

  /**
   * @param {Json | undefined} response It is missing if the stream was stopped or broke.
   * @param {Record<string, string>} snippets
   * @param {(message: string) => void} announce
   */
  finish(response, snippets, announce) {
    this.#citations.forEach((citation, index) => Object.assign(citation, response?.fx.citations[index]));
    const calls = this.#items.filter(({ item }) => item.type.endsWith("_call"));
    calls.forEach(({ item }, index) => (item.error_text = response?.fx.tools[index]?.error));
    this.#items.forEach(({ item }, index) => {
      if (item.status === "in_progress") item.status = "incomplete";
      this.#stale.add(index);
    });
    this.#paint();

    const usage = response ? `${response.model} · ${response.usage.input_tokens} tokens in, ${response.usage.output_tokens} out · ` : "";
    const facts = make("div", { className: "facts" }, make("span", {}, `${usage}${((performance.now() - this.#began) / 1000).toFixed(1)} s`));
    const code = make("pre", { hidden: true, tabIndex: 0 });
    for (const [language, snippet] of Object.entries(snippets)) {
      const onclick = async () => {
        Object.assign(code, { hidden: false, textContent: snippet });
        // The clipboard is closed to pages on plain HTTP, so the code is shown as well.
        const copied = await navigator.clipboard?.writeText(snippet).then(() => true, () => false);
        announce(copied ? `Copied as ${language}.` : "Select the code to copy it.");
      };
      facts.append(make("button", { type: "button", ariaLabel: `Copy the request as ${language}`, onclick }, `Copy ${language}`));
    }
    this.element.append(...this.#citations.map((citation, index) => source(citation, index, `${this.#name}-${index}`)), facts, code);
  }

  /**
   * @param {string} message
   * @param {string} advice
   */
  fail(message, advice) {
    this.#body.append(make("div", { className: "card error", role: "alert" }, make("p", {}, make("strong", {}, advice)), message));
  }
}

/**
 * @param {Json} item
 * @returns {(Node | string)[]}
 */
function describe({ action, queries, name, server_label: server, type }) {
  if (action?.url) return ["Read ", link(action.url, action.url), action.pattern ? ` for “${action.pattern}”` : ""];
  return [action || queries ? `Search: ${action?.query ?? queries[0]}` : `Call ${name ?? type} on ${server}`];
}

/**
 * @param {Json} citation
 * @param {number} index
 * @param {string} id
 * @returns {HTMLElement}
 */
function source({ url, title, quote, support, origin: citedBy, source: extent, unmatched_numbers: unmatched }, index, id) {
  const origin = make("small", {}, ` ${URL.canParse(url) ? new URL(url).host : ""}${extent === "snippet" ? " · search snippet" : ""}`);
  const card = make("div", { className: "card source", id, tabIndex: -1 }, make("p", {}, `${index + 1}. `, link(url, title), origin));
  if (support) {
    const how = `${citedBy === "matched" ? "Matched to the sentence by fx-proxy" : "Cited by the model"}, and checked by its words.`;
    card.append(make("p", { className: `verdict ${support}` }, make("strong", {}, VERDICTS[support]), " ", make("small", {}, how)));
  }
  if (quote) card.append(make("blockquote", {}, quote));
  if (quote === null) card.append(make("p", { className: "warning" }, "No passage of this source matches the sentence well."));
  if (unmatched?.length) card.append(make("p", { className: "warning" }, `Not found in this passage: ${unmatched.join(", ")}`));
  return card;
}
