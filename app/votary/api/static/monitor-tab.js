// The Monitor tab: what the server has recorded of a model, and how that model fares.

import { address, latestOnly, modelPath, request } from "./api.js";
import { bind } from "./bookmark.js";
import { byId, fill } from "./dom.js";
import { chooseModel, currentModel } from "./models-tab.js";
import { showReport } from "./monitor-view.js";

const modelSelect = byId("monitor-model");
const sinceSelect = byId("monitor-since");
const run = latestOnly(byId("monitor-error"), byId("monitor-results"));
const SECONDS = 120; // A million records take a while.
const STATES = ["monitor-off", "monitor-no-model", "monitor-empty", "monitor-report"];

export function startMonitorTab() {
  byId("monitor-tab").addEventListener("select", refresh);
  byId("monitor-refresh").onclick = refresh;
  bind(sinceSelect, "since", "", refresh);
  modelSelect.onchange = () => {
    chooseModel(modelSelect.value);
    refresh();
  };
}

function refresh() {
  run(async (signal) => {
    let state;
    try {
      state = await load(signal);
    } catch (error) {
      if (error.code !== "no_database") throw error;
      state = "monitor-off";
    } finally {
      // After a failure nothing shows, rather than figures for another model or time.
      if (!signal.aborted) for (const id of STATES) byId(id).hidden = id !== state;
    }
  });
}

/** Resolves to the part of the panel to show. */
async function load(signal) {
  const listing = await request("models", { signal });
  fill(modelSelect, listing.models.map(({ name }) => new Option(name, name)));
  const name = (modelSelect.value = currentModel(listing));
  if (!name) return "monitor-no-model";
  const model = await request(modelPath(name), { signal });
  const query = { version: model.version, since: sinceSelect.value };
  const report = await request(`${modelPath(name)}/monitor`, { query, signal, seconds: SECONDS });
  byId("monitor-feedback").textContent = feedbackExample(model);
  if (!report.rows) return "monitor-empty";
  showReport(report, model);
  return "monitor-report";
}

function feedbackExample({ name, classes }) {
  const body = JSON.stringify({ ids: ["order-17"], targets: [classes?.[0] ?? 42] });
  return `POST ${address("feedback", { model: name })}\n${body}`;
}
