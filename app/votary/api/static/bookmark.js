// The page's address, which always restores what is on screen. Choices are in its query. The row
// is in its fragment, which may be of any length and never reaches a server's log.

import { byId, el, fill } from "./dom.js";

const TYPING_MS = 150; // Browsers allow only so many changes of address a second.

let rowTimer;

export const recall = (name) => new URLSearchParams(location.search).get(name);

export const recallRow = () => new Map(new URLSearchParams(location.hash.slice(1)));

/** What is `usual` is left out. */
export function remember(name, value, usual = null) {
  const url = new URL(location);
  if (value === usual) url.searchParams.delete(name);
  else url.searchParams.set(name, value);
  show(url);
}

/** `cells` maps names to the cells that the user has changed. */
export function rememberRow(cells) {
  clearTimeout(rowTimer);
  const hash = `${new URLSearchParams(cells)}`;
  rowTimer = setTimeout(() => show(Object.assign(new URL(location), { hash })), TYPING_MS);
}

/** Says that the address asks for something that is not on offer, lest it pass for what is shown. */
export function passOver(name, value) {
  const text = `The address gives “${value}” for “${name}”, which is not on offer here, so it is ignored.`;
  byId("passed-over").append(el("p.warning", text));
}

/** The choice that the address makes among some, or else `usual`. */
export function recallAmong(name, choices, usual = null) {
  const value = recall(name);
  if (choices.includes(value)) return value;
  if (value !== null && value !== usual) passOver(name, value);
  remember(name, null);
  return usual;
}

/** Drops these choices, and the row. */
export function forget(names) {
  fill(byId("passed-over"));
  clearTimeout(rowTimer);
  for (const name of names) remember(name, null);
  show(Object.assign(new URL(location), { hash: "" }));
}

/** Sets a select from the address, and keeps the address up with it. */
export function bind(select, name, usual, onChange) {
  select.value = recallAmong(name, [...select.options].map(({ value }) => value), usual);
  remember(name, select.value, usual);
  select.onchange = () => {
    remember(name, select.value, usual);
    onChange();
  };
}

function show(url) {
  if (url.href !== location.href) history.replaceState(null, "", url);
}

// A pasted link that differs only in its row would not load by itself.
addEventListener("hashchange", () => location.reload());
