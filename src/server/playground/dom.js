/**
 * An element. Strings become text nodes, so nothing is ever parsed as HTML.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * A live link for http and https only.
 * @param {string} url
 * @param {...(Node | string)} label
 * @returns {HTMLElement}
 */
export function link(url, ...label) {
  if (!/^https?:\/\//i.test(url)) return make("span", { title: url }, ...label);
  return make("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, ...label);
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page has no #${id}.`);
  return element;
}
