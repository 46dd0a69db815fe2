// The link to a model's report.

import { address, latestOnly, modelPath, request } from "./api.js";
import { byId, el } from "./dom.js";
import { followKey, hasKey } from "./key.js";

const SECONDS = 320; // The server itself gives up at 300.

const link = byId("report");
const run = latestOnly(byId("report-error"), link);

followKey(() => (link.textContent = hasKey() ? "Save its report" : "Read its report"));

export function linkReport(name) {
  const path = `${modelPath(name)}/report`;
  link.href = address(path);
  link.onclick = (event) => {
    if (!hasKey()) return;
    // A link cannot carry the key. The report is saved, not shown, because a page made from a
    // Blob would inherit this page's policy and lose its styles.
    event.preventDefault();
    run(async (signal) => {
      const href = URL.createObjectURL(await request(path, { signal, seconds: SECONDS }));
      el("a", { href, download: `${name}-report.html` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  };
}
