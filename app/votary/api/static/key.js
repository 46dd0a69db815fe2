// The API key, which lives only in this module's memory.

import { byId } from "./dom.js";

let key = "";
let asking = null;

export const hasKey = () => key !== "";

export function keyHeaders() {
  // A header takes one byte a character, and the server compares UTF-8.
  return key ? { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(key)) } : {};
}

/** Resolves once the user has given a key. Requests that are refused together share one form. */
export function askForKey() {
  asking ??= new Promise((resolve) => {
    const form = byId("key-form");
    const input = byId("key");
    byId("key-error").textContent = key ? "The server did not accept that key." : "";
    form.hidden = false;
    input.focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      key = input.value.trim();
      form.reset();
      form.hidden = true;
      document.querySelector("[aria-selected=true]").focus();
      asking = null;
      resolve();
    };
  });
  return asking;
}
