// What costs and review make of a row: whether it goes to a person, and where the cut-offs lie.

import { el } from "./dom.js";
import { figure, percent } from "./format.js";
import { measureName } from "./measures.js";

/** Empty for a model with no costs, tuned cut or review. */
export function describeRules(answer, model) {
  const { threshold, cut } = model.combiners[answer.combiner];
  return [
    model.costs && el("p.faint", costRule(model)),
    Number.isFinite(cut) && el("p.faint", tunedRule(model, cut)),
    answer.review && el("p.faint", reviewRule(answer, model, threshold)),
  ];
}

/** With two classes, and costs or a tuned cut: the probability from which a class is the answer. */
export function cutOff({ classes, combiners, costs, positive_class: positive }, index, combiner) {
  const cut = combiners[combiner]?.cut;
  if (Number.isFinite(cut)) return classes[index] === positive ? cut : 1 - cut;
  return costs?.length === 2 ? costs[1 - index] / (costs[0] + costs[1]) : null;
}

export function reviewBadge(isReviewed) {
  return isReviewed
    ? el("p.warning.badge", "This row goes to a person for review.")
    : el("p.notice.badge", "Decided automatically: this row does not go to a person.");
}

function tunedRule({ metric, positive_class: positive }, cut) {
  const rule = `The answer is ${positive} once its probability reaches the mark, ${percent(cut)}`;
  return `${rule}, which gives the best ${measureName(metric)}.`;
}

function costRule(model) {
  const { classes, costs } = model;
  const named = classes.flatMap((label, index) =>
    costs[index] === 1 ? [] : `Missing ${label} costs ${figure(costs[index])}.`,
  );
  if (costs.includes(1)) named.push(`Any ${named.length ? "other " : ""}mistake costs 1.`);
  const watched = watchedClass(model);
  const cut = cutOff(model, watched);
  const outcome = cut
    ? `${classes[watched]} once its probability reaches the mark, ${percent(cut)}`
    : "the class whose probability times cost is highest";
  return `${named.join(" ")} So the answer is ${outcome}.`;
}

/** The server sends a row to review if the expected cost of its answer is above `threshold`. */
function reviewRule({ probabilities: [shares] }, model, threshold) {
  const { classes } = model;
  const costs = model.costs ?? classes.map(() => 1);
  if (classes.length === 2) {
    const watched = watchedClass(model);
    const [low, high] = [threshold / costs[watched], 1 - threshold / costs[1 - watched]];
    if (low >= high) return "This combiner sends no row to a person.";
    const band = `above ${percent(low)} and below ${percent(high)}`;
    return `A person decides when the probability of ${classes[watched]} is ${band}.`;
  }
  if (!model.costs) return `A person decides when no class reaches ${percent(1 - threshold)}.`;
  const stakes = shares.map((share, index) => share * costs[index]);
  const risk = stakes.reduce((sum, stake) => sum + stake) - Math.max(...stakes);
  const [limit, here] = [threshold, risk].map((cost) => figure(Number(cost.toPrecision(3))));
  return `A person decides when the answer's expected cost is above ${limit}; here it is ${here}.`;
}

/** Of two classes, the dearer to miss, or else the positive one. */
function watchedClass({ classes, costs, positive_class: positive }) {
  if (costs && costs[0] !== costs[1]) return costs.indexOf(Math.max(...costs));
  return classes.indexOf(positive);
}
