/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, properties?: Json, ...children: any[]) => HTMLElementTagNameMap[Tag]} */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  // Strings become text, never HTML.
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** @type {(label: string, onclick: () => unknown, properties?: Json) => HTMLButtonElement} */
export const button = (label, onclick, properties) => make("button", { type: "button", onclick, ...properties }, label);

/** @type {(url: string, ...label: any[]) => HTMLElement} Only a web address is live, and another site opens in a new tab. */
export function link(url, ...label) {
  if (!/^https?:\/\//i.test(url)) return make("span", {}, ...label);
  return make("a", { href: url, ...(!url.startsWith(`${location.origin}/`) && { target: "_blank", rel: "noreferrer" }) }, ...label);
}

/** @type {(shown: Node, wanted: Node[]) => void} Changes only what differs, so that a selection or a focus stays. */
export function patch(shown, wanted) {
  wanted.forEach((node, at) => {
    const old = shown.childNodes[at];
    if (!old) shown.appendChild(node);
    else if (old instanceof Text && node instanceof Text && node.data.startsWith(old.data)) old.appendData(node.data.slice(old.length));
    else if (old instanceof Element && old.cloneNode().isEqualNode(node.cloneNode())) patch(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
  while (shown.childNodes[wanted.length]) shown.lastChild?.remove();
}

/** @type {(name: string, value?: unknown) => any} Reads what this tab has kept, after keeping any value. A browser may refuse both. */
export function kept(name, value) {
  try {
    if (value !== undefined) sessionStorage.setItem(name, JSON.stringify(value));
    return JSON.parse(sessionStorage.getItem(name) ?? "null");
  } catch {
    return null;
  }
}

/** @type {(text: string) => Promise<boolean>} Pages on plain HTTP have no clipboard. */
export const copy = async (text) => navigator.clipboard?.writeText(text).then(() => true, () => false);
