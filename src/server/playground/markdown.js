// The Markdown that models write, as DOM nodes. An image becomes a link, so nothing is loaded.

import { link, make } from "./dom.js";

/** @typedef {(index: number) => Node | string} Cite Makes the mark of the citation with this index. */

const MAX_DEPTH = 12;
/** @type {Record<string, string>} */
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', nbsp: "\u00A0" };
const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^(#{1,6})\s+(.*)/;
const ITEM = /^(\s*)([-*+]|\d{1,9}[.)])\s+/;
const QUOTE = /^\s*> ?/;
const RULE = /^\s*([-*_])\1{2,}\s*$/;
const TABLE_RULE = /^[\s|:-]*\|[\s|:-]*$/;
const INLINE = new RegExp(
  [
    /\uE000(?<cite>\d+)\uE000/,
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>.{1,2000}?)\k<ticks>/,
    /!?\[(?<label>[^\]]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2500})(?: "[^"]*")?\)/,
    /(?<strong>\*\*|\b__)(?<bold>.{1,2000}?)\k<strong>(?!\*)/,
    /~~(?<struck>.{1,2000}?)~~/,
    /\b_(?<slanted>[^\s_][^_]{0,500})_\b/,
    /(?<linebreak><br ?\/?>| {2}\n|\\\n)/,
    /&(?<entity>amp|lt|gt|quot|nbsp);/,
    /\*(?<italic>[^\s*][^*]{0,500})\*/,
    /(?<url>https?:\/\/(?:[^\s<>()\uE000]|\([^\s()]*\))*(?:[^\s<>()\uE000.,;:!?]|\([^\s()]*\)))/,
  ]
    .map((part) => part.source)
    .join("|"),
  "gs",
);

/**
 * What stands in the text for a citation.
 * @param {number} index
 * @returns {string}
 */
export const placeholder = (index) => `\uE000${index}\uE000`;

/**
 * @param {string} text
 * @param {Cite} cite
 * @returns {HTMLElement[]}
 */
export const render = (text, cite) => blocks(text.split("\n"), cite, 0);

/**
 * @param {string} text
 * @param {Cite} cite
 * @returns {(Node | string)[]}
 */
function inline(text, cite) {
  const nodes = [];
  let copied = 0;
  for (const match of text.matchAll(INLINE)) {
    const part = match.groups ?? {};
    nodes.push(text.slice(copied, match.index));
    copied = match.index + match[0].length;
    if (part.cite) nodes.push(cite(Number(part.cite)));
    else if (part.code) nodes.push(make("code", {}, part.code));
    else if (part.target) nodes.push(link(part.target, ...(part.label ? inline(part.label, cite) : ["image"])));
    else if (part.bold) nodes.push(make("strong", {}, ...inline(part.bold, cite)));
    else if (part.italic ?? part.slanted) nodes.push(make("em", {}, ...inline(part.italic ?? part.slanted, cite)));
    else if (part.struck) nodes.push(make("s", {}, ...inline(part.struck, cite)));
    else if (part.linebreak) nodes.push(make("br"));
    else if (part.entity) nodes.push(ENTITIES[part.entity]);
    else nodes.push(part.url ? link(part.url, part.url) : part.escaped);
  }
  return [...nodes, text.slice(copied)];
}

/**
 * @param {string[]} lines
 * @param {Cite} cite
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function blocks(lines, cite, depth) {
  if (depth > MAX_DEPTH) return [make("p", {}, lines.join("\n"))];
  const found = [];
  let at = 0;
  /** @type {(belongs: (line: string) => boolean) => string[]} The current line, and those that go with it. */
  const take = (belongs) => {
    const start = at++;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const startsTable = () => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");
  while (at < lines.length) {
    const line = lines[at];
    const [fence, heading] = [FENCE.exec(line), HEADING.exec(line)];
    if (!line.trim()) {
      at++;
    } else if (fence) {
      found.push(make("pre", { tabIndex: 0 }, take((next) => !next.trim().startsWith(fence[1])).slice(1).join("\n")));
      at++;
    } else if (heading || RULE.test(line)) {
      found.push(heading ? make(heading[1].length < 3 ? "h3" : "h4", {}, ...inline(heading[2], cite)) : make("hr"));
      at++;
    } else if (QUOTE.test(line)) {
      const quoted = take((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
      found.push(make("blockquote", {}, ...blocks(quoted, cite, depth + 1)));
    } else if (ITEM.test(line)) {
      const isSameKind = (/** @type {string} */ next) => ITEM.test(next) && /^\d/.test(next) === /^\s*\d/.test(line);
      found.push(list(take((next) => isSameKind(next) || /^(\s|$)/.test(next)), cite, depth));
    } else if (startsTable()) {
      found.push(table(take((next) => next.includes("|")), cite));
    } else {
      const goesOn = (/** @type {string} */ next) => next.trim() !== "" && !startsTable() && ![FENCE, HEADING, ITEM, QUOTE].some((start) => start.test(next));
      found.push(make("p", {}, ...inline(take(goesOn).join("\n"), cite)));
    }
  }
  return found;
}

/**
 * @param {string[]} lines
 * @param {Cite} cite
 * @param {number} depth
 * @returns {HTMLElement}
 */
function list(lines, cite, depth) {
  const [lead, indent, bullet] = ITEM.exec(lines[0]) ?? ["", "", "-"];
  /** @type {string[][]} */
  const items = [];
  for (const line of lines) {
    const start = ITEM.exec(line);
    if (start && start[1].length <= indent.length) items.push([line.slice(start[0].length)]);
    else items.at(-1)?.push(line.slice(Math.min(lead.length, line.length - line.trimStart().length)));
  }
  const children = items.map((item) => make("li", {}, ...blocks(item, cite, depth + 1)));
  return /\d/.test(bullet) ? make("ol", { start: parseInt(bullet) }, ...children) : make("ul", {}, ...children);
}

/**
 * @param {string[]} lines
 * @param {Cite} cite
 * @returns {HTMLElement}
 */
function table([head, , ...body], cite) {
  /** @type {(line: string, tag: "th" | "td") => HTMLElement} */
  const row = (line, tag) => {
    const cells = line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
    return make("tr", {}, ...cells.map((cell) => make(tag, {}, ...inline(cell.trim(), cite))));
  };
  return make("div", { className: "table" }, make("table", {}, row(head, "th"), ...body.map((line) => row(line, "td"))));
}
