// Ranking the columns of a dropped file, and growing its tree.

import { latestOnly, Problem, request } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { showRanking } from "./ranking.js";
import * as reading from "./reading.js";
import { selectTab } from "./tabs.js";
import { fits, showTree, startTreeView } from "./tree-view.js";

const LEARNABLE = ["numeric", "categorical"];
const MEASURES = {
  classification: {
    entropy: "Entropy",
    gini: "Gini impurity",
    gain_ratio: "Gain ratio",
    classification_error: "Classification error",
  },
  regression: { variance: "Variance" },
};

const read = latestOnly(byId("file-error"), byId("drop"));
const study = latestOnly(byId("table-error"), byId("findings"));
const studyRemedies = el("div.remedies");

let file;
let classMeasure = "entropy"; // Kept while a quantity is the target.

export function startTableTab() {
  startControls();
  startTreeView();
  const input = byId("file");
  input.onchange = () => {
    if (input.files.length) open(input.files[0]);
    input.value = ""; // So that the same file can be chosen again once it is mended.
  };
  // The whole window takes a drop: a near miss would make the browser leave the page.
  const onDrag = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("over", event.type === "dragover");
    if (event.type !== "drop") return;
    selectTab(byId("table-tab"));
    open(event.dataTransfer.files[0]);
  };
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);
}

function startControls() {
  byId("target").parentElement.after(reading.taskField);
  byId("splits").prepend(new Option("Whichever fits", "", true, true));
  byId("depth").append(new Option("No limit", ""));
  byId("table-options").after(reading.readingPanel);
  byId("table-error").after(studyRemedies);
  offerMeasures("classification");

  byId("criterion").onchange = ({ target }) => (classMeasure = target.value);
  byId("target").onchange = reading.resetTask;
  byId("table-options").onchange = explore;
  reading.readingPanel.onchange = ({ target }) => {
    reading.forgetColumns(target);
    readColumns();
  };
}

function open(chosen) {
  file = chosen;
  byId("file-name").textContent = file.name;
  byId("table-options").hidden = true;
  fill(byId("target"));
  reading.resetReading();
  readColumns();
}

function readColumns() {
  study(() => showFindings(false));
  fill(studyRemedies);
  read(async (signal) => {
    const query = reading.readingQuery();
    const { columns } = await withRemedies(byId("file-choices"), () =>
      request("playground/columns", { query, body: file, signal }),
    );
    const names = columns.map(({ name }) => name);
    const likely = columns.findLast(({ type }) => LEARNABLE.includes(type)) ?? columns.at(-1);
    const target = names.includes(byId("target").value) ? byId("target").value : likely.name;
    fill(byId("target"), names.map((name) => new Option(name, name)));
    byId("target").value = target;
    reading.listColumns(names);
    byId("table-intro").hidden = true;
    byId("table-options").hidden = false;
    explore();
  });
}

/** Runs a task, and if it meets a problem that a choice would settle, offers that in `place`. */
async function withRemedies(place, task) {
  fill(place);
  try {
    return await task();
  } catch (problem) {
    if (problem instanceof Problem) {
      problem.message = reading.withControls(problem.message);
      const retry = () => {
        byId("file").focus(); // The button that has the focus is about to go.
        readColumns();
      };
      fill(place, reading.remedies(problem, retry));
    }
    throw problem;
  }
}

function explore() {
  study(async (signal) => {
    try {
      await withRemedies(studyRemedies, () => findAndShow(signal));
    } catch (error) {
      if (!signal.aborted) showFindings(false);
      throw error;
    }
  });
}

/** Its requests go in turn, to take only one place in the server's queue. */
async function findAndShow(signal) {
  const [target, splits, max_depth] = ["target", "splits", "depth"].map((id) => byId(id).value);
  const shared = { target, splits, task: reading.chosenTask(), ...reading.readingQuery() };
  const body = file;
  const post = (path, query, signal) => request(path, { query: { ...shared, ...query }, body, signal });

  // Only the server knows the task, and so which measures fit.
  let ranking = await post("impurity/features", {}, signal);
  shared.criterion = offerMeasures(ranking.task);
  if (shared.criterion !== ranking.criterion) ranking = await post("impurity/features", {}, signal);

  const grow = (query, signal) => post("impurity/tree", { max_depth, ...query }, signal);
  const remarks = [];
  let tree = await grow({ prune: "cv" }, signal);
  if (!splits && !fits(tree) && ranking.features.some(hasManyBranches)) {
    shared.splits = "binary";
    tree = await grow({ prune: "cv" }, signal);
    remarks.push("Categories are split in two here, as a branch for each gave no tree that fits.");
  }
  if (max_depth) remarks.push(`Depth is limited to ${max_depth}.`);
  await showTree(tree, grow, remarks);
  signal.throwIfAborted();
  showRanking(ranking);
  showFindings(true);
}

const hasManyBranches = ({ threshold, branches }) => threshold === null && branches.length > 2;

/** Lists the measures that fit a task, and returns the chosen one. */
function offerMeasures(task) {
  const control = byId("criterion");
  if (!(control.value in MEASURES[task])) fill(control, reading.options(MEASURES[task]));
  if (task === "classification") control.value = classMeasure;
  return control.value;
}

function showFindings(shown) {
  byId("ranking-card").hidden = byId("tree-card").hidden = !shown;
}
