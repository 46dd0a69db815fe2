// Ranking the columns of a dropped file, and growing its tree.

import { latestOnly, request } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { showRanking } from "./ranking.js";
import { selectTab } from "./tabs.js";

const LEARNABLE = ["numeric", "categorical"];
const CHOICES = {
  decimal: (mark) => (mark === "." ? "1,234.5 (decimal point)" : "1.234,5 (decimal comma)"),
  day_first: (isFirst) => (isFirst ? "The day comes first" : "The month comes first"),
  ignore: (column) => `Leave out ${column}`,
};
const SMALLEST_SCALE = 0.7;

const read = latestOnly(byId("file-error"), byId("drop"));
const study = latestOnly(byId("table-error"), byId("findings"));

export function startTableTab() {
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

/** `settled` holds the reading options that the user has chosen for this file. */
function open(file, settled = {}) {
  byId("file-name").textContent = file.name;
  byId("table-options").hidden = true;
  study(() => showFindings(false));
  read(async (signal) => {
    fill(byId("file-choices"));
    const { columns } = await request("playground/columns", { query: settled, body: file, signal })
      .catch((problem) => offerChoices(problem, file, settled));
    const likely = columns.findLast(({ type }) => LEARNABLE.includes(type)) ?? columns.at(-1);
    fill(byId("target"), columns.map(({ name }) => new Option(name, name)));
    byId("target").value = likely.name;
    byId("table-intro").hidden = true;
    byId("table-options").hidden = false;
    byId("table-options").onchange = () => explore(file, settled);
    explore(file, settled);
  });
}

function offerChoices(problem, file, settled) {
  const { option, choices = [] } = problem;
  const button = (value) => {
    const chosen = option === "ignore" ? [settled.ignore ?? [], value].flat() : String(value);
    const onclick = () => open(file, { ...settled, [option]: chosen });
    return el("button", { type: "button", onclick }, CHOICES[option](value));
  };
  if (option in CHOICES) fill(byId("file-choices"), choices.map(button));
  throw problem;
}

function explore(body, settled) {
  const [target, criterion, splits, max_depth] = ["target", "criterion", "splits", "depth"].map(
    (id) => byId(id).value,
  );
  study(async (signal) => {
    const post = (path, query) =>
      request(path, { query: { target, criterion, splits, ...settled, ...query }, body, signal });
    try {
      // In turn, to take only one place in the server's queue.
      const ranking = await post("impurity/features");
      const tree = await post("impurity/tree", { max_depth });
      const picture = await post("impurity/tree", { max_depth, format: "svg" });
      showRanking(ranking);
      showTree(tree, picture);
      showFindings(true);
    } catch (error) {
      if (!signal.aborted) showFindings(false);
      throw error;
    }
  });
}

function showTree({ rules, warnings }, picture) {
  const image = byId("tree"); // As an image, an SVG can run nothing.
  URL.revokeObjectURL(image.src);
  // It shrinks to fit while it stays legible, and scrolls after that.
  image.onload = () => (image.style.minWidth = `${image.naturalWidth * SMALLEST_SCALE}px`);
  image.src = URL.createObjectURL(picture);
  byId("rules").textContent = rules;
  byId("tree-warnings").textContent = warnings.join("\n");
}

function showFindings(shown) {
  byId("ranking-card").hidden = byId("tree-card").hidden = !shown;
}
