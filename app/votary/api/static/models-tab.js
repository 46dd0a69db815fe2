// Choosing a model, and following the store as it changes under the page.

import { address, latestOnly, modelPath, request } from "./api.js";
import { ModelView } from "./model-view.js";
import { byId, fill } from "./dom.js";

const RETRY_MS = 2000;

const select = byId("model");
const run = latestOnly(byId("models-error"), select);

let wanted = new URLSearchParams(location.search).get("model");
let view = null;
let retry;

export function startModelsTab() {
  select.onchange = () => {
    wanted = select.value;
    history.replaceState(null, "", address("", { model: wanted }).search);
    byId("model-changed").textContent = "";
    refresh();
  };
  addEventListener("focus", refresh); // The user may be back from training in a terminal.
  refresh();
}

function refresh() {
  clearTimeout(retry);
  run(async (signal) => {
    let isServing = false;
    try {
      isServing = await follow(signal);
    } finally {
      if (!isServing && !signal.aborted) retry = setTimeout(refresh, RETRY_MS);
    }
  });
}

/** Brings the page up to date with the store. Resolves to whether there is a model. */
async function follow(signal) {
  const { models, default: usual, problems } = await request("models", { signal });
  const names = models.map(({ name }) => name);
  const name = [wanted, usual, names[0]].find((choice) => names.includes(choice));
  const refusals = Object.entries(problems).map(([model, why]) => `${model}: ${why}`);
  byId("store-problems").textContent = refusals.join("\n");
  if (name) await open(name, signal);
  else view = null;
  if (wanted && name !== wanted) {
    byId("model-changed").textContent = `The server has no model named ${wanted}.`;
  }
  wanted = name;
  if (names.join() !== [...select.options].map(({ value }) => value).join()) {
    fill(select, names.map((choice) => new Option(choice, choice)));
  }
  select.value = name;
  byId("no-models").hidden = Boolean(name);
  byId("model-view").hidden = !name;
  return Boolean(name);
}

async function open(name, signal) {
  const model = await request(modelPath(name), { signal });
  const earlier = view?.model.name === name ? view : null;
  // A model that was deleted and trained again repeats its version, but not its time.
  if (earlier?.model.version === model.version && earlier.model.created === model.created) return;
  const { combiners } = await request("combiners", { signal });
  const summaries = new Map(combiners.map((combiner) => [combiner.name, combiner.description]));
  byId("model-changed").textContent = earlier
    ? `${name} changed on the server. This is now version ${model.version}.`
    : "";
  view = new ModelView(model, summaries, refresh, earlier);
}
