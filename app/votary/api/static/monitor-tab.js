// The Monitor tab: what the server has recorded of a model, and how that model fares.

import { address, latestOnly, modelPath, request } from "./api.js";
import { bind, recall, recallAmong, remember } from "./bookmark.js";
import { byId, fill } from "./dom.js";
import { counted } from "./format.js";
import { chooseModel, currentModel, noSuchModel } from "./models-tab.js";
import { showReport } from "./monitor-view.js";
import { showRace } from "./race.js";

const modelSelect = byId("monitor-model");
const sinceSelect = byId("monitor-since");
const versionSelect = byId("monitor-version");
const groupSelect = byId("monitor-by");
const run = latestOnly(byId("monitor-error"), byId("monitor-results"));
const SECONDS = 120; // A million records take a while.
const STATES = ["monitor-off", "monitor-no-model", "monitor-empty", "monitor-report"];

export function startMonitorTab() {
  byId("monitor-tab").addEventListener("select", refresh);
  byId("monitor-refresh").onclick = refresh;
  bind(sinceSelect, "since", "", refresh);
  for (const [select, name] of [[versionSelect, "replay"], [groupSelect, "by"]]) {
    select.onchange = () => {
      remember(name, select.value, "");
      refresh();
    };
  }
  modelSelect.onchange = () => {
    chooseModel(modelSelect.value);
    refresh();
  };
}

function refresh() {
  run(async (signal) => {
    let state;
    showRace(null);
    try {
      state = await load(signal);
    } catch (error) {
      if (error.code !== "no_database") throw error;
      state = "monitor-off";
    } finally {
      // After a failure nothing shows, rather than figures for another model or time.
      if (!signal.aborted) for (const id of STATES) byId(id).hidden = id !== state;
    }
    if (state !== "monitor-report" && state !== "monitor-empty") return;
    showRace(await request(`${modelPath(modelSelect.value)}/rollout`, { signal, seconds: SECONDS }));
  });
}

/** Resolves to the part of the panel to show. */
async function load(signal) {
  const listing = await request("models", { signal });
  fill(modelSelect, listing.models.map(({ name }) => new Option(name, name)));
  const name = (modelSelect.value = currentModel(listing));
  if (!name) {
    byId("monitor-no-model-reason").textContent = listing.models.length
      ? `${noSuchModel()}. Choose another under “Records of”.`
      : "The server has no model. The first tab says how to train one.";
    return "monitor-no-model";
  }
  const current = await request(modelPath(name), { signal });
  const version = offerVersions(current);
  const model = version ? await request(modelPath(name), { query: { version }, signal }) : current;
  const by = recall("by");
  offerGroups([], by); // If the column is refused, another choice must still be possible.
  const query = { version: model.version, since: sinceSelect.value, by };
  const report = await request(`${modelPath(name)}/monitor`, { query, signal, seconds: SECONDS });
  byId("monitor-feedback").textContent = feedbackExample(model);
  offerGroups(report.group_columns, by);
  const unmatched = `${counted(report.unmatched, "outcome")} matched no record.`;
  byId("monitor-unmatched").textContent = report.unmatched ? unmatched : "";
  if (!report.rows) return "monitor-empty";
  showReport(report, model, by);
  return "monitor-report";
}

/** Returns the chosen version, or "" for whichever is current. */
function offerVersions({ version, versions }) {
  const others = versions.filter((other) => other !== version).reverse();
  const options = others.map((other) => new Option(`Version ${other}`, other));
  fill(versionSelect, new Option(`Version ${version}, the current one`, ""), options);
  const chosen = recallAmong("replay", versions.map(String), "");
  versionSelect.value = others.includes(Number(chosen)) ? chosen : "";
  remember("replay", versionSelect.value, "");
  return versionSelect.value;
}

function offerGroups(columns, chosen) {
  const names = [...new Set([...columns, chosen].filter(Boolean))];
  fill(groupSelect, new Option("Nothing", ""), names.map((name) => new Option(name, name)));
  groupSelect.value = chosen ?? "";
}

function feedbackExample({ name, classes }) {
  const body = JSON.stringify({ ids: ["order-17"], targets: [classes?.[0] ?? 42] });
  return `POST ${address("feedback", { model: name })}\n${body}`;
}
