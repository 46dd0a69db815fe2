// The page's request as a command for a POSIX shell.

import { byId } from "./dom.js";
import { hasKey } from "./key.js";

const command = byId("curl");
const button = byId("copy");

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function showCurl(url, body) {
  const parts = [
    `curl ${quoted(url.href)}`,
    hasKey() && '-H "X-API-Key: $KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(body)}`,
  ];
  command.textContent = parts.filter(Boolean).join(" \\\n  ");
  button.textContent = "Copy";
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
