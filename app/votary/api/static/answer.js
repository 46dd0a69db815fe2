// The headline: what the chosen combiner predicts, and how sure it is.

import { byId, el, fill, rowHeading } from "./dom.js";
import { counted, figure, percent } from "./format.js";
import { classChip, classColour, segment, trackCell } from "./marks.js";

const MOST_CLASSES = 5;
const REVIEW = "The model is unsure enough to send this row to a person for review.";
const COSTS = "This is not the likeliest class, but it is the cheapest under the model's costs.";

export function showAnswer(answer, target, coverage) {
  const { classes, predictions, warnings } = answer;
  const value = classes ? `${predictions[0]}` : figure(predictions[0]);
  byId("glance").textContent = `${target} = ${value}`; // On a phone, the answer is out of sight.
  fill(
    byId("answer"),
    el("p.headline", el("bdi.faint", target), el("span.faint", " = "), el("strong", value)),
    classes ? likeliestClasses(answer) : interval(answer, coverage),
    answer.review?.[0] && el("p.notice", REVIEW),
    warnings.map(({ column, message }) => el("p.warning", column && `${column}: `, message)),
  );
}

export function clearAnswer() {
  fill(byId("answer"));
  fill(byId("glance"));
}

function likeliestClasses({ classes, predictions, probabilities: [shares] }) {
  const order = [...classes.keys()].sort((a, b) => shares[b] - shares[a]);
  const others = order.splice(MOST_CLASSES);
  const row = (heading, share, colour) =>
    el("tr", rowHeading(heading), trackCell(segment(0, share, colour)), el("td", percent(share)));
  const rows = order.map((i) => row(classChip(classes[i], classes), shares[i], classColour(i)));
  if (others.length) {
    const rest = others.reduce((sum, index) => sum + shares[index], 0);
    rows.push(row(counted(others.length, "other class"), rest, "var(--faint)"));
  }
  const isLikeliest = shares[classes.indexOf(predictions[0])] === shares[order[0]];
  return [el("table", { ariaLabel: "Probabilities" }, rows), !isLikeliest && el("p.notice", COSTS)];
}

function interval({ intervals }, coverage) {
  if (!intervals) return false;
  const [low, high] = intervals[0].map(figure);
  return [
    el("p", `${coverage * 100}% interval: `, el("strong", `${low} to ${high}`)),
    el("p.faint", "On rows like the training rows, the true value falls inside that often."),
  ];
}
