import { Marked, Tokenizer } from "../vendor/marked.esm.js";
import purify from "../vendor/purify.min.js";
import { link } from "./dom.js";

// Chinese and Japanese put no space after an address.
const ADDRESS = /^[^\s⁅\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]{0,2000}/;
const parser = new Marked({
  breaks: true,
  tokenizer: {
    // HTML stays text.
    html() {},
    tag() {},
    /** @param {string} source */
    url(source) {
      return Tokenizer.prototype.url.call(this, source.match(ADDRESS)?.[0] ?? "");
    },
  },
  /** @param {Json} token */
  walkTokens(token) {
    // An image would be loaded from another site.
    if (token.type === "image") token.type = "link";
    if (token.type === "heading") token.depth = 4;
  },
  renderer: { checkbox: (/** @type {Json} */ { checked }) => (checked ? "☑ " : "☐ ") },
});
const ALLOWED_TAGS = "a blockquote br code del em h4 hr li ol p pre strong table tbody td th thead tr ul".split(" ");

/** @type {(markdown: string, mark?: (number: number) => Node) => Node[]} `⁅3⁆` becomes `mark(3)`. */
export function render(markdown, mark) {
  const options = { ALLOWED_TAGS, ALLOWED_ATTR: ["href", "align", "start"], RETURN_DOM_FRAGMENT: true };
  const page = purify.sanitize(parser.parse(markdown), options);
  for (const anchor of page.querySelectorAll("a")) anchor.replaceWith(link(anchor.getAttribute("href") ?? "", ...anchor.childNodes));
  for (const block of page.children) block.setAttribute("dir", block.matches("pre") ? "ltr" : "auto");
  for (const wide of page.querySelectorAll("pre, table")) wide.setAttribute("tabindex", "0");
  for (const parent of mark ? [...page.querySelectorAll("*")] : []) {
    for (const text of [...parent.childNodes]) {
      if (text instanceof Text) text.replaceWith(...text.data.split(/⁅(\d+)⁆/).map((part, at) => (at % 2 && mark?.(+part)) || part));
    }
  }
  return [...page.childNodes];
}
