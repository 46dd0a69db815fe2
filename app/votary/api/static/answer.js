// The headline: what the chosen combiner predicts, and how sure it is.

import { cutOff, describeRules, reviewBadge } from "./decision.js";
import { byId, el, fill, rowHeading } from "./dom.js";
import { counted, figure, percent } from "./format.js";
import { classChip, classColour, notch, segment, trackCell } from "./marks.js";

const MOST_CLASSES = 5;

export function showAnswer(answer, model, coverage) {
  const { classes, predictions, review, warnings } = answer;
  const value = classes ? `${predictions[0]}` : figure(predictions[0]);
  // On a phone, the answer is out of sight.
  byId("glance").textContent = `${model.target} = ${value}${review?.[0] ? ", for review" : ""}`;
  fill(
    byId("answer"),
    el("p.headline", el("bdi.faint", model.target), el("span.faint", " = "), el("strong", value)),
    review && reviewBadge(review[0]),
    classes ? likeliestClasses(answer, model) : interval(answer, coverage),
    quantileTable(answer),
    describeRules(answer, model),
    warnings.map(({ column, message }) => el("p.warning", column && `${column}: `, message)),
  );
}

export function clearAnswer() {
  fill(byId("answer"));
  fill(byId("glance"));
}

/** The predicted class comes first, though under costs it need not be the likeliest. */
function likeliestClasses({ classes, combiner, predictions, probabilities: [shares] }, model) {
  const predicted = classes.indexOf(predictions[0]);
  const rest = [...classes.keys()].filter((index) => index !== predicted);
  const order = [predicted, ...rest.sort((a, b) => shares[b] - shares[a])];
  const others = order.splice(MOST_CLASSES);
  const row = (heading, share, colour, cut) => {
    const track = trackCell(segment(0, share, colour), cut && notch(cut, "The cut-off"));
    return el("tr", rowHeading(heading), track, el("td", percent(share)));
  };
  const rows = order.map((i) =>
    row(classChip(classes[i], classes), shares[i], classColour(i), cutOff(model, i, combiner)),
  );
  if (others.length) {
    const share = others.reduce((sum, index) => sum + shares[index], 0);
    rows.push(row(counted(others.length, "other class"), share, "var(--faint)"));
  }
  return el("table", { ariaLabel: "Probabilities" }, rows);
}

function quantileTable({ quantiles }) {
  if (!quantiles) return false;
  const rows = Object.entries(quantiles).map(([level, [value]]) =>
    el("tr", rowHeading(`Quantile ${level}`), el("td", figure(value))),
  );
  return [
    el("table", { ariaLabel: "Quantiles" }, rows),
    el("p.faint", "On rows like this one, that share of true values is at or below each."),
  ];
}

function interval({ intervals }, coverage) {
  if (!intervals) return false;
  const [low, high] = intervals[0].map(figure);
  return [
    el("p", `${coverage * 100}% interval: `, el("strong", `${low} to ${high}`)),
    el("p.faint", "On rows like the training rows, the true value falls inside that often."),
  ];
}
