// Requests to the server. Every address is relative, so the page works behind a path prefix.

import { el, fill } from "./dom.js";
import { askForKey, keyHeaders } from "./key.js";

const SECONDS = 10;
const SECONDS_FOR_A_FILE = 180;
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [1000, 8000];
const PASSING_STATUSES = [0, 408, 429, 502, 503, 504]; // 0 is no answer at all.

/** A refusal, with the server's own sentence, its faulty cells and the option that settles it. */
export class Problem extends Error {
  constructor(detail, status = 0, { code, errors = [], option, choices = [] } = {}) {
    super(detail);
    Object.assign(this, { status, code, errors, option, choices });
  }
}

/** Empty parameters are left out, and a list repeats its name. */
export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat().filter(Boolean)) url.searchParams.append(name, value);
  }
  return url;
}

export const modelPath = (name) => `models/${encodeURIComponent(name)}`;

/**
 * GETs, or POSTs a body of JSON text or a file. Resolves to parsed JSON, or else to a Blob.
 * `seconds` is how long to wait for the answer.
 */
export async function request(path, options = {}) {
  const { response, content } = await send(path, options);
  if (response.ok) return content;
  if (response.status === 401) {
    await askForKey();
    return request(path, options);
  }
  const detail = content.detail ?? `The server answered with status ${response.status}.`;
  throw new Problem(detail, response.status, content);
}

async function send(path, { query, body, signal, seconds }) {
  const isFile = body instanceof Blob;
  seconds ??= isFile ? SECONDS_FOR_A_FILE : SECONDS;
  const timeout = AbortSignal.timeout(seconds * 1000);
  const headers = keyHeaders();
  if (body) headers["Content-Type"] = isFile ? "text/csv" : "application/json";
  try {
    const response = await fetch(address(path, query), {
      method: body ? "POST" : "GET",
      headers,
      body,
      signal: AbortSignal.any(signal ? [signal, timeout] : [timeout]),
    });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    const content = isJson ? JSON.parse(await response.text(), keepDigits) : await response.blob();
    return { response, content };
  } catch {
    if (timeout.aborted) throw new Problem(`The server did not answer within ${seconds} seconds.`);
    const unreadable = isFile ? ", or the file has moved or changed" : "";
    throw new Problem(`The server did not answer${unreadable}.`);
  } finally {
    signal?.throwIfAborted();
  }
}

/** An integer that a JavaScript number would round, such as a long label, stays as its digits. */
function keepDigits(_, value, context) {
  return Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context?.source)
    ? context.source
    : value;
}

/**
 * Runs one task at a time and shows its Problem, if any, in `errorElement`. Each run aborts the
 * one before through the signal that it passes, so a slow answer never replaces a newer one.
 *
 * A Problem that may pass gets a button to try again. With `retries`, the page presses it too.
 */
export function latestOnly(errorElement, busyElement, { retries = false } = {}) {
  const button = el("button", { type: "button" }, "Try again");
  let current, timer;
  return async function run(task, delay = FIRST_RETRY_MS) {
    current?.abort();
    clearTimeout(timer);
    const { signal } = (current = new AbortController());
    busyElement.ariaBusy = "true";
    try {
      await task(signal);
      if (!signal.aborted) fill(errorElement);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) throw error;
      const mayPass = PASSING_STATUSES.includes(error.status);
      const text = mayPass && retries ? `${error.message} The page keeps trying.` : error.message;
      // The same alert again would be read out again.
      if (errorElement.firstChild?.data !== text) fill(errorElement, text, mayPass && button);
      button.onclick = () => run(task);
      const longer = Math.min(2 * delay, LAST_RETRY_MS);
      if (mayPass && retries) timer = setTimeout(run, delay, task, longer);
    } finally {
      if (!signal.aborted) busyElement.ariaBusy = "false";
    }
  };
}

/** Waits, and throws if the task has been replaced meanwhile. */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
