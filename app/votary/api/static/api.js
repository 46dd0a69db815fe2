// Requests to the server. Every address is relative, so the page works behind a path prefix.

import { askForKey, keyHeaders } from "./key.js";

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

/** GETs, or POSTs a body of JSON text or a file. Resolves to parsed JSON, or else to a Blob. */
export async function request(path, { query, body, signal } = {}) {
  const headers = keyHeaders();
  if (body) headers["Content-Type"] = body instanceof Blob ? "text/csv" : "application/json";
  let response, content;
  try {
    response = await fetch(address(path, query), {
      method: body ? "POST" : "GET",
      headers,
      body,
      signal,
    });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    content = isJson ? JSON.parse(await response.text(), keepDigits) : await response.blob();
  } catch {
    const unreadable = body instanceof Blob ? ", or the file has moved or changed" : "";
    throw new Problem(`The server did not answer${unreadable}. Check, then try again.`);
  } finally {
    signal?.throwIfAborted();
  }
  if (response.ok) return content;
  if (response.status === 401) {
    await askForKey();
    return request(path, { query, body, signal });
  }
  const detail = content.detail ?? `The server answered with status ${response.status}.`;
  throw new Problem(detail, response.status, content);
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
 */
export function latestOnly(errorElement, busyElement) {
  let current;
  return async (task) => {
    current?.abort();
    const { signal } = (current = new AbortController());
    busyElement.ariaBusy = "true";
    try {
      await task(signal);
      if (!signal.aborted) errorElement.textContent = "";
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) throw error;
      errorElement.textContent = error.message;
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
