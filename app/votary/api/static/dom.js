// Building elements. Strings only ever become text nodes, so nothing is parsed as HTML.

export const byId = (id) => document.getElementById(id);

/** `el("p.faint", {title}, "text", child)`. The properties are optional; false children vanish. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { style, ...properties } = children[0]?.constructor === Object ? children.shift() : {};
  const element = Object.assign(document.createElement(tag), properties);
  if (classes.length) element.classList.add(...classes);
  Object.assign(element.style, style);
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
}

/** Each row starts with its heading. */
export function table(headings, rows) {
  const head = el("tr", headings.filter(Boolean).map((text) => el("th", { scope: "col" }, text)));
  return el("table", el("thead", head), el("tbody", rows));
}

/** A name such as `credit_amount`, free to wrap between its words. */
export const wrappable = (name) =>
  name.split(/(?<=[_/])/).flatMap((word, index) => (index ? [el("wbr"), word] : word));

export const rowHeading = (name) =>
  el("th", { scope: "row" }, el("span.name", typeof name === "string" ? wrappable(name) : name));

/** A fraction as a CSS length. */
export const along = (fraction) => `${fraction * 100}%`;
