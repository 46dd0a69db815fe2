// A table's columns, ranked by what they tell about the target.

import { byId, el, fill, rowHeading, table } from "./dom.js";
import { counted, figure, percent } from "./format.js";
import { segment, trackCell } from "./marks.js";
import { withControls } from "./reading.js";

const MEASURES = {
  gini: "Gini impurity",
  gain_ratio: "entropy",
  classification_error: "classification error",
};
const MOST_BRANCHES = 30; // Listed for one column.

export function showRanking(ranking) {
  const { target, task, criterion, unit, n, impurity, features, left_out, notes } = ranking;
  const byRatio = criterion === "gain_ratio";
  const measure = MEASURES[criterion] ?? criterion;
  const rows = features.map((feature) => {
    const score = byRatio ? feature.gain_ratio : feature.gain;
    const share = byRatio ? score : score / (impurity || 1);
    return el(
      "tr",
      rowHeading(feature.name),
      trackCell(segment(0, Math.min(share, 1), "var(--accent)")),
      el("td", task === "regression" ? figure(score) : score.toFixed(3)),
      el("td.faint", split(feature, target)),
    );
  });
  const amount = [figure(impurity), unit].filter(Boolean).join(" ");
  const remarks = [...notes, ...left_out.map(({ name, reason }) => `Left out ${name}: ${reason}.`)];
  const headings = byRatio ? ["Out of 1", "Gain ratio"] : ["Share removed", "Gain"];
  fill(
    byId("ranking"),
    el("p.faint", `Over ${counted(n, "row")}, the ${measure} of ${target} is ${amount}.`),
    table(["Column", ...headings, "Best split"], rows),
    el("ul.faint", remarks.map((remark) => el("li", withControls(remark)))),
  );
}

function split(feature, target) {
  const { branches } = feature;
  if (!branches.length) return "none";
  const items = branches.slice(0, MOST_BRANCHES).map((one) => el("li", describe(one, target)));
  const rest = branches.length - items.length;
  const list = el("ul", items, rest > 0 && el("li", `and ${rest.toLocaleString("en")} more`));
  return el("details.name", el("summary", summarise(feature)), list);
}

function summarise({ name, threshold, left, branches }) {
  const hasGaps = branches.at(-1).condition === `${name} is missing`;
  if (hasGaps && branches.length === 2) return "missing or not";
  const gaps = hasGaps ? "; a branch for missing" : "";
  if (left) return `${left.join(", ")} against the rest${gaps}`;
  if (threshold === null) return `by category${gaps}`;
  return `at ${typeof threshold === "number" ? Number(threshold.toPrecision(10)) : threshold}${gaps}`;
}

function describe({ condition, n, impurity, distribution }, target) {
  const rows = `${condition}: ${counted(n, "row")}`;
  if (!distribution) return `${rows}, variance ${figure(impurity)}`;
  const [label, count] = Object.entries(distribution).reduce((a, b) => (b[1] > a[1] ? b : a));
  return `${rows}, ${percent(count / n)} with ${target} = ${label}`;
}
