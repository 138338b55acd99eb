// The widget's panel, around a chat.

import { Chat } from "../chat/chat.js";
import { button, kept, make } from "../chat/dom.js";
import { WORDS } from "../chat/words.js";

/** @typedef {{open(question?: string): void, close(): void}} Panel */

/** @type {(fault: Fault, words: Words) => string} The server's own message is for its operator. */
function plainWords({ status, code, message }, words) {
  if (code === "previous_response_not_found") return words.forgotten;
  if (code === "insufficient_quota") return words.quota;
  if (code === "input_too_long" || code === "context_length_exceeded" || status === 413) return words.tooLong;
  if (message) console.warn(`fx-proxy: ${message}`);
  return status === 429 ? words.busy : status ? words.unavailable : words.offline;
}

/** @type {(file: string) => Promise<CSSStyleSheet>} */
async function styles(file) {
  const reply = await fetch(new URL(file, import.meta.url), { credentials: "omit" });
  if (!reply.ok) throw new Error(reply.statusText);
  return new CSSStyleSheet().replace(await reply.text());
}

/** @returns {string} That of the page's own text, as a site's switch need not follow the system. */
function colorScheme() {
  const ink = make("canvas").getContext("2d");
  if (ink) ink.fillStyle = getComputedStyle(document.body).color;
  ink?.fillRect(0, 0, 1, 1);
  return (ink?.getImageData(0, 0, 1, 1).data[1] ?? 0) > 127 ? "dark" : "light";
}

/** @type {(root: ShadowRoot, launcher: HTMLElement, options: DOMStringMap) => Promise<Panel>} */
export async function createPanel(root, launcher, options) {
  root.adoptedStyleSheets = [...root.adoptedStyleSheets, ...(await Promise.all(["../chat/chat.css", "panel.css"].map(styles)))];
  const words = { ...WORDS, ...options }, { key = "", inline } = options, phone = matchMedia("(max-width: 600px)");
  const temperature = options.temperature ? Number(options.temperature) : undefined;
  const examples = (options.examples ?? "").split("|").map((text) => text.trim()).filter(Boolean);
  const choices = examples.map((text) => button(text, () => open(text), { dir: "auto" }));
  const welcome = make("div", { className: "welcome" }, make("p", {}, words.welcome), choices);
  const explain = (/** @type {Fault} */ fault) => [plainWords(fault, words)];
  const chat = new Chat({ name: `fx-chat ${key}`, words, welcome, settings: () => ({ key, temperature }), explain, isForVisitors: true });
  const closer = !inline && button("✕", close, { ariaLabel: words.close, className: "close" });
  const header = make("header", { role: "none" }, make("h2", {}, words.title), button(words.newChat, () => chat.clear()), closer);
  const panel = make(inline ? "section" : "dialog", { className: inline ? "panel inline" : "panel", ariaLabel: words.title }, header, chat.element);
  const dialog = panel instanceof HTMLDialogElement ? panel : undefined;
  /** @type {Element | null} */
  let opener = null;

  const recolor = () => (panel.style.colorScheme = options.theme ?? colorScheme());
  for (const element of [document.documentElement, document.body]) new MutationObserver(recolor).observe(element, { attributes: true });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolor);
  recolor();

  /** @param {boolean} isOpen */
  function noteOpen(isOpen) {
    launcher.ariaExpanded = String(kept(`fx-open ${key}`, isOpen) ?? isOpen);
  }

  /** @param {string} [question] */
  function open(question) {
    if (dialog && !dialog.open) {
      opener = root.activeElement ?? document.activeElement;
      // On a phone it covers the page, so nothing behind it may take the focus.
      if (phone.matches) dialog.showModal();
      else dialog.show();
      noteOpen(true);
      chat.showLatest();
    }
    chat.input.focus();
    if (question) chat.ask(question);
  }

  function close() {
    dialog?.close();
    noteOpen(false);
    (opener instanceof HTMLElement && opener !== document.body ? opener : launcher).focus();
  }

  // The page's own shortcuts must not act on what is typed here.
  for (const type of ["keydown", "keypress", "keyup"]) panel.addEventListener(type, (event) => event.stopPropagation());
  panel.onkeydown = (event) => void (event.key === "Escape" && !event.isComposing && (dialog ? close() : chat.stop()));
  panel.onclick = ({ target }) => void (phone.matches && target instanceof Element && target.closest("a:not([target])") && close());
  if (dialog) dialog.onclose = () => noteOpen(dialog.open);
  root.append(panel);
  launcher.textContent = options.button || WORDS.ask;
  // After a link, it is open again and leaves the focus to the new page.
  if (dialog && kept(`fx-open ${key}`)) noteOpen((dialog.open = !phone.matches));
  chat.restore();
  return { open, close };
}
