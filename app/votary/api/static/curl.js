// The page's request as a command for a POSIX shell.

import { byId } from "./dom.js";
import { followKey, hasKey } from "./key.js";

const command = byId("curl");
const button = byId("copy");

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

let request = { url: "", body: "" };

export function showCurl(url, body) {
  request = { url: url.href, body };
  write();
}

followKey(write);

function write() {
  const { url, body } = request;
  const parts = [
    `curl ${quoted(url)}`,
    hasKey() && '-H "X-API-Key: $KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(body)}`,
  ];
  command.textContent = parts.filter(Boolean).join(" \\\n  ");
  button.textContent = "Copy";
  byId("curl-key").hidden = !hasKey();
}

button.onclick = async () => {
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only over HTTPS or on localhost.
    getSelection().selectAllChildren(command);
    button.textContent = "Selected";
  }
};
