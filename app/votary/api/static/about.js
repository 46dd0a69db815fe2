// What holds for every row: how good the combiner is, what it was asked for, and what it relies on.

import { byId, el, fill, rowHeading } from "./dom.js";
import { counted, figure, percent, rounded } from "./format.js";
import { segment, trackCell } from "./marks.js";
import { measureName } from "./measures.js";

const MOST_COLUMNS = 8;

export function showAbout(model, combiner) {
  const score = scoreOf(model, combiner);
  const isDefault = combiner === model.default_combiner;
  fill(
    byId("about"),
    el("p", score ? record(score, model) : `${combiner} is newer than this version, so it has no score.`),
    score && model.costs && costs(score, model),
    el("p.faint", isDefault ? model.verdict[0] : defaultRecord(model)),
    model.warnings.map((warning) => el("p.warning", warning)),
    el("p.faint", settings(model).filter(Boolean).join(" ")),
    model.importance.length > 0 && importance(model),
  );
}

const scoreOf = ({ leaderboard }, combiner) =>
  leaderboard.find(({ kind, name }) => kind === "combiner" && name === combiner);

const briefly = (value) => figure(Number(value.toPrecision(3)));

function record(score, { rows }) {
  const reviewed = Number.isFinite(score.reviewed) && `It sent ${percent(score.reviewed)} of the rows to review.`;
  const claim = `On ${counted(rows.validation, "row")} that it had not seen, ${score.name} ${feat(score)}.`;
  return [claim, reviewed].filter(Boolean).join(" ");
}

function defaultRecord(model) {
  const score = scoreOf(model, model.default_combiner);
  const cost = model.costs ? `, at a cost of ${briefly(score.cost)} a row` : "";
  return `The default, ${score.name}, ${feat(score)}${cost}.`;
}

/** A line of the leaderboard, in the plainest measure that it has. */
function feat({ recall, precision, error, mae }) {
  if (Number.isFinite(recall)) {
    if (precision === null) return "flagged none";
    const [caught, right] = [recall, precision].map(percent);
    return `caught ${caught} of those that it should flag, and ${right} of its flags were right`;
  }
  if (Number.isFinite(error)) return `was right ${percent(1 - error)} of the time`;
  return `was off by ${briefly(mae)} on average`;
}

/** Under costs, a combiner may do no better than one answer for every row, or be just that. */
function costs({ cost }, { leaderboard }) {
  const baselines = leaderboard.filter(({ kind }) => kind === "baseline");
  const least = Math.min(...baselines.map((baseline) => baseline.cost));
  const claim = `Its mistakes cost ${briefly(cost)} a row`;
  return cost < least
    ? el("p", `${claim}, against ${briefly(least)} if every row got the same answer.`)
    : el("p.warning", `${claim}, which is no better than giving every row the same answer.`);
}

function settings({ metric, positive_class: positive, weight }) {
  return [
    `Its default combiner was chosen by ${measureName(metric)}.`,
    positive !== null && `The positive class is ${positive}.`,
    weight && `Rows count by their ${weight}, in training and in every score.`,
  ];
}

function riseText(rise, most) {
  if (!rise) return "within noise";
  const shown = rounded(rise, 10 * most);
  return shown ? figure(shown) : "slight"; // A 0 would say that the column counts for nothing.
}

function importance({ importance: columns, classes, metric }) {
  const shown = columns.slice(0, MOST_COLUMNS);
  const most = shown[0].importance || 1;
  const rows = shown.map(({ name, importance: rise }) =>
    el(
      "tr",
      rowHeading(name),
      trackCell(segment(0, rise / most, "var(--accent)")),
      el("td", riseText(rise, most)),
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
