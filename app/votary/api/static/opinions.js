// Each member's opinion and every combiner's answer, side by side.

import { byId, el, fill, rowHeading, table } from "./dom.js";
import { counted, figure, percent } from "./format.js";
import { classChip, classColour, classKeys, dot, legend, scaleOver, segment, trackCell } from "./marks.js";

export function showOpinions(answer, model, onChoose) {
  const { classes, members, combiners, combiner: chosen } = answer;
  const cellsOf = classes ? classCells(model) : valueCells(answer);
  const chance = model.positive_class === null ? "Sure" : `Chance of ${model.positive_class}`;
  // A function, since one element cannot stand in two tables.
  const headings = () =>
    classes ? ["Shares", "Says", el("span.name", chance)] : ["Low to high", "Says"];
  const { weights } = model.combiners[chosen];

  const memberRows = model.members.map((name) => {
    const weight = weights && el("td.faint", percent(weights[name]));
    return el("tr", rowHeading(name), cellsOf(members[name]), weight);
  });
  const remarks = [
    "Each is a model of its own.",
    agreement(answer),
    model.costs && "A member votes for its likeliest class, whatever the costs.",
    weights && `Weights are those of ${chosen}.`,
  ];
  fill(
    byId("members"),
    el("p.faint", remarks.filter(Boolean).join(" ")),
    table(["Member", ...headings(), weights && "Weight"], memberRows),
    classes && legend(classKeys(classes, classes)),
  );

  const combinerRows = Object.entries(combiners).map(([name, opinion]) => {
    const properties = { ariaCurrent: `${name === chosen}`, onclick: () => onChoose(name) };
    return el("tr.choice", properties, rowHeading(name), cellsOf(opinion));
  });
  fill(
    byId("combiners"),
    el("p.faint", "Each pools the members' opinions in its own way. Click one to use it."),
    table(["Combiner", ...headings()], combinerRows),
    classes && legend(classKeys(classes, classes)),
  );
}

/** Of two classes, the figure is always the positive one's, so that the lines compare. */
function classCells({ classes, positive_class: positive }) {
  return ({ predictions: [label], probabilities: [shares] }) => {
    let end = 0;
    const stack = shares.map((share, index) => segment(end, (end += share), classColour(index)));
    return [
      trackCell(stack),
      el("td.label", classChip(label, classes)),
      el("td", percent(shares[classes.indexOf(positive ?? label)])),
    ];
  };
}

/** Members and combiners share one scale. */
function valueCells({ members, combiners }) {
  const opinions = [...Object.values(members), ...Object.values(combiners)];
  const place = scaleOver(opinions.map(({ predictions }) => predictions[0]));
  return ({ predictions: [value] }) => [trackCell(dot(place(value))), el("td", figure(value))];
}

function agreement({ classes, members, predictions, disagreement }) {
  if (!classes) return `Their standard deviation is ${figure(disagreement[0])}.`;
  const votes = Object.values(members).map((opinion) => opinion.predictions[0]);
  const agreeing = votes.filter((vote) => vote === predictions[0]).length;
  return `The prediction has ${agreeing} of ${counted(votes.length, "vote")}.`;
}
