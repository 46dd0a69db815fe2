// A table's decision tree: pruned at first, with its other sizes to choose from.

import { latestOnly, pause } from "./api.js";
import { byId, el, fill, table } from "./dom.js";
import { figure, percent } from "./format.js";

const MOST_LEAVES = 12; // About a screen's height.
const FEWEST_ROWS = 20; // To cross-validate: two a fold.
const PHONE = "(width < 50rem)";
const TYPING_PAUSE = 150; // Arrow keys pass over sizes that nobody wants drawn.

const summary = el("p", { id: "tree-summary", role: "status" });
const error = el("p.error", { role: "alert" });
const smaller = el("button", { type: "button" }, "Fewer splits");
const larger = el("button", { type: "button" }, "More splits");
const zoom = el("button", { type: "button", ariaPressed: "false" }, "Zoom in");
const sizeTable = el("div.scroller", { role: "radiogroup", ariaLabel: "Size of the tree" });
const draw = latestOnly(error, byId("tree"));

export function startTreeView() {
  const help =
    "Errors are shares of the error with no split; lower is better. Held-out error comes from " +
    "ten-fold cross-validation, and ± is one standard error.";
  byId("tree-warnings").before(
    el("div.tree-heading", summary, el("div.steps", smaller, larger, zoom)),
    el("details", { id: "pruning" }, el("summary", "Pruning table"), el("p.faint", help), sizeTable),
    error,
  );
  zoom.onclick = () => (zoom.ariaPressed = byId("tree").classList.toggle("zoomed"));
  byId("rules").parentElement.open = matchMedia(PHONE).matches; // There the picture is tiny.
}

/** Whether cross-validation, where it has the rows, left a tree, and one small enough to take in. */
export function fits({ tree }) {
  if (isLeaf(tree)) return tree.n < FEWEST_ROWS;
  return nodesOf(tree).filter(isLeaf).length <= MOST_LEAVES;
}

/**
 * Shows the answer to `prune=cv`. `grow(query, signal)` asks for the same tree in another size or
 * format, and `remarks` are added to the summary.
 */
export async function showTree(answer, grow, remarks) {
  const sizes = withLeaves(answer.pruning);
  const splits = nodesOf(answer.tree).filter((node) => !isLeaf(node)).length;
  const best = sizes.findIndex((size) => size.splits === splits);
  const unpruned = sizes.length;

  const choose = (index, delay = TYPING_PAUSE) =>
    draw(async (signal) => {
      radios[index].checked = true;
      // Not `disabled`, which would drop the keyboard's focus.
      [smaller.ariaDisabled, larger.ariaDisabled] = [index === 0, index === unpruned];
      smaller.onclick = () => index > 0 && choose(index - 1);
      larger.onclick = () => index < unpruned && choose(index + 1);
      await pause(delay, signal);
      const cp = sizes[index]?.cp.toString();
      try {
        const picture = await grow({ cp, format: "svg" }, signal);
        const rules = await (await grow({ cp, format: "text" }, signal)).text();
        signal.throwIfAborted();
        show([describe(answer, sizes, index, best), ...remarks].join(" "), rules, picture);
      } catch (problem) {
        if (!signal.aborted) show("", ""); // The last tree is not the one that is now chosen.
        throw problem;
      }
    });
  const radios = [...sizes, null].map((_, index) =>
    el("input", { type: "radio", name: "tree-size", onchange: () => choose(index) }),
  );

  fill(sizeTable, pruningTable(sizes, radios, best));
  byId("tree-warnings").textContent = answer.warnings.join("\n");
  await choose(firstShown(sizes, answer.tree.n < FEWEST_ROWS ? sizes.length - 1 : best), 0);
}

function show(words, rules, picture) {
  const image = byId("tree"); // As an image, an SVG can run nothing.
  URL.revokeObjectURL(image.src);
  image.hidden = !picture;
  if (picture) image.src = URL.createObjectURL(picture);
  summary.textContent = words;
  byId("rules").textContent = rules.trimEnd();
}

const nodesOf = (node) => [node, ...node.children.flatMap(nodesOf)];
const isLeaf = (node) => !node.children.length;

/** A line's cp is the error that each leaf added by the next line removes. */
function withLeaves(steps) {
  let leaves = 1;
  return steps.map((step, index) => {
    const above = steps[index - 1];
    if (above) leaves += Math.round((above.relative_error - step.relative_error) / above.cp);
    return { ...step, leaves };
  });
}

/** The largest tree up to `wanted` that fits, though not the bare root in the place of a tree. */
function firstShown(sizes, wanted) {
  const fitting = sizes.findLastIndex(({ leaves }) => leaves <= MOST_LEAVES);
  return Math.min(wanted, Math.max(fitting, 1));
}

function describe({ tree, task }, sizes, index, best) {
  if (index === sizes.length) return "Not pruned, so some splits may fit only noise.";
  const { leaves, cv_error } = sizes[index];
  const size = leaves === 1 ? "Pruned to the root" : `Pruned to ${leaves} leaves`;
  if (tree.n < FEWEST_ROWS) return `${size}. There are too few rows to tell which splits would hold.`;
  const [errors, guess] =
    task === "regression" ? ["squared error", "the mean"] : ["mistakes", "the commonest class"];
  if (leaves === 1 && best === 0) {
    const reason = `on held-out rows, no tree does clearly better than ${guess}`;
    return `${size}: ${reason}. “More splits” shows some anyway.`;
  }
  const other = `; cross-validation suggests ${best ? `${sizes[best].leaves} leaves` : "the root"}`;
  const choice = `${size}${index === best ? ", as cross-validation suggests" : other}.`;
  if (leaves === 1 || cv_error === null) return choice;
  const share = `${percent(cv_error)} of the ${errors} of always answering ${guess}`;
  return `${choice} On held-out rows it has ${cv_error < 1 ? share : `no less error than ${guess}`}.`;
}

function pruningTable(sizes, radios, best) {
  const heading = (index, text) => {
    const mark = index === best && el("span.faint", "suggested");
    return el("th", { scope: "row" }, el("label", radios[index], text, mark));
  };
  const rows = sizes.map(({ leaves, splits, cp, relative_error, cv_error, cv_se }, index) =>
    el(
      "tr",
      heading(index, leaves === 1 ? "1 leaf" : `${leaves} leaves`),
      el("td", `${splits}`),
      el("td", figure(Number(cp.toPrecision(3)))),
      el("td", relative_error.toFixed(3)),
      el("td", cv_error === null ? "" : `${cv_error.toFixed(3)} ± ${cv_se.toFixed(3)}`),
    ),
  );
  rows.push(el("tr", heading(sizes.length, "Not pruned"), el("td", { colSpan: 4 })));
  return table(["Size", "Splits", "cp", "Error", "Held-out error"], rows);
}
