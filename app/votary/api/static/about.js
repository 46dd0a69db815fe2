// What holds for every row: how good the model is, what it was asked for, and what it relies on.

import { byId, el, fill, rowHeading } from "./dom.js";
import { counted, figure, percent, rounded } from "./format.js";
import { segment, trackCell } from "./marks.js";
import { measureName } from "./measures.js";

const MOST_COLUMNS = 8;

export function showAbout(model) {
  fill(
    byId("about"),
    el("p", `On ${counted(model.rows.validation, "row")} that it had not seen, ${record(model)}.`),
    el("p.faint", model.verdict[0]),
    model.warnings.map((warning) => el("p.warning", warning)),
    el("p.faint", settings(model).filter(Boolean).join(" ")),
    model.importance.length > 0 && importance(model),
  );
}

/** The default combiner's line of the leaderboard, in the plainest measure that it has. */
function record({ leaderboard, default_combiner: usual }) {
  const score = leaderboard.find(({ kind, name }) => kind === "combiner" && name === usual);
  if (score.recall) {
    const [caught, right] = [score.recall, score.precision].map(percent);
    return `it caught ${caught} of those that it should flag, and ${right} of its flags were right`;
  }
  if ("error" in score) return `it was right ${percent(1 - score.error)} of the time`;
  return `it was off by ${figure(Number(score.mae.toPrecision(3)))} on average`;
}

function settings({ metric, positive_class: positive, weight }) {
  return [
    `Its default combiner was chosen by ${measureName(metric)}.`,
    positive !== null && `The positive class is ${positive}.`,
    weight && `Rows count by their ${weight}, in training and in every score.`,
  ];
}

function importance({ importance: columns, classes, metric }) {
  const shown = columns.slice(0, MOST_COLUMNS);
  const most = shown[0].importance || 1;
  const rows = shown.map(({ name, importance: rise }) =>
    el(
      "tr",
      rowHeading(name),
      trackCell(segment(0, rise / most, "var(--accent)")),
      el("td", rise ? figure(rounded(rise, 10 * most)) : "within noise"),
    ),
  );
  const unit = `The figure is the rise in ${measureName(classes ? "log_loss" : metric)}.`;
  const others = columns.length - shown.length;
  return [
    el("h3", "What it relies on"),
    el("p.faint", `The longer the bar, the worse it does when that column is shuffled. ${unit}`),
    el("p.faint", "A column with no bar may still move the answers. The report says how far."),
    el("table", { ariaLabel: "Importance" }, rows),
    others > 0 && el("p.faint", `The report covers ${counted(others, "other column")}.`),
  ];
}
