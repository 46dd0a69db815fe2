// A table's columns, ranked by what they tell about the target.

import { byId, el, fill, rowHeading, table } from "./dom.js";
import { counted, figure } from "./format.js";
import { segment, trackCell } from "./marks.js";

const MEASURES = {
  gini: "Gini impurity",
  gain_ratio: "entropy",
  classification_error: "classification error",
};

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
      el("td.faint", el("span.name", split(feature))),
    );
  });
  const amount = [figure(impurity), unit].filter(Boolean).join(" ");
  const remarks = [...notes, ...left_out.map(({ name, reason }) => `Left out ${name}: ${reason}.`)];
  const headings = byRatio ? ["Out of 1", "Gain ratio"] : ["Share removed", "Gain"];
  fill(
    byId("ranking"),
    el("p.faint", `Over ${counted(n, "row")}, the ${measure} of ${target} is ${amount}.`),
    table(["Column", ...headings, "Best split"], rows),
    el("ul.faint", remarks.map((remark) => el("li", remark))),
  );
}

function split({ gain, threshold, left }) {
  if (left) return `${left.join(", ")} against the rest`;
  if (threshold === null) return gain > 0 ? "by category" : "none";
  return `at ${typeof threshold === "number" ? Number(threshold.toPrecision(10)) : threshold}`;
}
