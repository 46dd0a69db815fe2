// The API key, which lives only in this module's memory.

import { byId } from "./dom.js";

const listeners = [];

let key = "";
let asking = null;

export const hasKey = () => key !== "";

export function keyHeaders() {
  // A header takes one byte a character, and the server compares UTF-8.
  return key ? { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(key)) } : {};
}

/** Calls `listener` now, and whenever a key is given. */
export function followKey(listener) {
  listeners.push(listener);
  listener();
}

/** Resolves once the user has given a key. Requests that are refused together share one form. */
export function askForKey() {
  asking ??= new Promise((resolve) => {
    const form = byId("key-form");
    const input = byId("key");
    byId("key-error").textContent = key ? "The server did not accept that key." : "";
    form.hidden = false;
    // Someone who is typing would go on into the key's field.
    const interrupted = document.activeElement;
    const isTyping = interrupted.matches("input, textarea, select");
    if (!isTyping) input.focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      key = input.value.trim();
      form.reset();
      form.hidden = true;
      (isTyping ? interrupted : document.querySelector("[aria-selected=true]")).focus();
      asking = null;
      for (const listener of listeners) listener();
      resolve();
    };
  });
  return asking;
}
