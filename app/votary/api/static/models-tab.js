// Choosing a model, and following the store as it changes under the page.

import { latestOnly, modelPath, request } from "./api.js";
import { forget, recall, remember } from "./bookmark.js";
import { byId, el, fill } from "./dom.js";
import { ModelView } from "./model-view.js";

const POLL_MS = 2000; // While there is no model to show.
const CHOICES_OF_A_MODEL = ["replay", "by", "combiner", "coverage", "class", "line"];

const select = byId("model");
const run = latestOnly(byId("models-error"), select, { retries: true });

let view = null;
let poll;

export function startModelsTab() {
  select.onchange = () => chooseModel(select.value);
  addEventListener("focus", refresh); // The user may be back from training in a terminal.
  refresh();
}

/** The page has one model, whichever tab it is chosen in. */
export function chooseModel(name) {
  remember("model", name);
  forget(CHOICES_OF_A_MODEL);
  byId("model-changed").textContent = "";
  refresh();
}

/** The model to show, of those that `GET /models` lists. No other stands in for one that is named. */
export function currentModel({ models, default: usual }) {
  const names = models.map(({ name }) => name);
  const choices = recall("model") ? [recall("model")] : [usual, names[0]];
  return choices.find((choice) => names.includes(choice));
}

export const noSuchModel = () => `The server has no model named “${recall("model")}”`;

function refresh() {
  clearTimeout(poll);
  run(follow);
}

/** Brings the page up to date with the store. */
async function follow(signal) {
  const listing = await request("models", { signal });
  const names = listing.models.map(({ name }) => name);
  const name = currentModel(listing);
  const refusals = Object.entries(listing.problems).map(([model, why]) => `${model}: ${why}`);
  byId("store-problems").textContent = refusals.join("\n");
  if (name) {
    await open(name, signal);
    remember("model", name);
  } else {
    view = null;
    poll = setTimeout(refresh, POLL_MS);
  }
  if (names.join() !== [...select.options].map(({ value }) => value).join()) {
    fill(select, names.map((choice) => new Option(choice, choice)));
    const button = (choice) => el("button", { onclick: () => chooseModel(choice) }, choice);
    fill(byId("known-models"), names.map(button));
  }
  select.value = name;
  byId("unknown-model-title").textContent = name ? "" : noSuchModel();
  byId("unknown-model").hidden = Boolean(name) || !names.length;
  byId("no-models").hidden = names.length > 0;
  byId("model-view").hidden = !name;
}

async function open(name, signal) {
  const model = await request(modelPath(name), { signal });
  const earlier = view?.model.name === name ? view : null;
  // A model that was deleted and trained again repeats its version, but not its time.
  if (earlier?.model.version === model.version && earlier.model.created === model.created) return;
  const query = { version: model.version };
  const [{ combiners }, { columns, review_thresholds, cuts }] = await Promise.all([
    request("combiners", { signal }),
    request(`playground/${modelPath(name)}`, { query, signal, seconds: 60 }),
  ]);
  model.columns.forEach((column, index) => Object.assign(column, columns[index]));
  for (const { name: combiner, description } of combiners) {
    const threshold = review_thresholds[combiner];
    Object.assign(model.combiners[combiner] ?? {}, { description, threshold, cut: cuts[combiner] });
  }
  byId("model-changed").textContent = earlier
    ? `${name} changed on the server. This is now version ${model.version}.`
    : "";
  view = new ModelView(model, refresh, earlier);
}
