// Plots with a column for each period. Periods without records stay empty, so time runs evenly.

import { along, el, fill } from "./dom.js";
import { counted, figure, rounded } from "./format.js";
import { chip, legend, scaleOver } from "./marks.js";

export const LIVE = "var(--accent)";
export const EXPECTED = "var(--expected)";
export const NOISE = "var(--live-noise)";
export const FEW_ROWS = 30; // The server judges no score on fewer.
const MOST_LABELS = 12;
const DAY = 86_400_000;

/** Two standard errors each way. No loss is below zero. */
export const spanOf = ({ value, error }) => [Math.max(value - 2 * error, 0), value + 2 * error];

export function drawTraffic(element, periods) {
  const most = Math.max(...periods.map(({ rows }) => rows));
  const columns = periods.map(({ rows, labelled }) => ({
    says: `${counted(rows, "record")}, ${counted(labelled, "outcome")}`,
    marks: [stretch("bar", 0, rows / most, NOISE), stretch("bar", 0, labelled / most, LIVE)],
  }));
  const keys = [chip("Records", NOISE), chip("With an outcome", LIVE)];
  draw(element, periods, columns, [0, most], keys);
}

/** Each period's point may have an `actual`, an `estimated` and an `expected` `{value, error}`. */
export function drawLosses(element, periods, points) {
  // The noise of a period with few rows would flatten all others, so it may run off the plot.
  const ends = points.flatMap(({ actual, estimated, expected, rows }) => [
    ...(actual ? (rows < FEW_ROWS ? [actual.value] : spanOf(actual)) : []),
    ...(estimated ? [estimated.value] : []),
    ...(expected ? spanOf(expected) : []),
  ]);
  const scale = scaleOver(ends);
  const place = (value) => Math.min(Math.max(scale(value), 0), 1);
  const mark = (kind, { value }) => el(`span.${kind}`, { style: { bottom: along(place(value)) } });
  const promotions = promotionMarks(periods);
  const columns = points.map(({ actual, estimated, expected, rows }, index) => ({
    says: [
      actual ? `${figure(actual.value)} on ${counted(rows, "row")}` : "no true score",
      estimated && `estimated ${figure(estimated.value)}`,
      periods[index].versions.length > 0 && `version ${periods[index].versions.join(", ")}`,
    ].filter(Boolean).join("; "),
    marks: [
      expected && stretch("band", ...spanOf(expected).map(place), EXPECTED),
      promotions[index],
      actual && stretch("whisker", ...spanOf(actual).map(place), NOISE),
      estimated && mark("estimate", estimated),
      actual && mark("point", actual),
    ],
  }));
  const key = (kind, label) => el("span.chip", el(`span.swatch.${kind}`), label);
  const keys = [
    chip("True", LIVE),
    points.some(({ estimated }) => estimated) && key("estimate", "Estimated without outcomes"),
    chip("Expected", EXPECTED),
    promotions.some(Boolean) && key("promotion", "Another version"),
    el("span.faint", "± two standard errors"),
  ];
  draw(element, periods, columns, [Math.min(...ends), Math.max(...ends)], keys);
}

/** A mark for each period in which another version began to answer, and false for the others. */
function promotionMarks(periods) {
  let before = periods[0].versions.slice(0, 1);
  const arrivals = periods.map(({ versions }) => {
    const arrival = versions.findLast((version) => !before.includes(version));
    if (versions.length) before = versions;
    return arrival;
  });
  const labelEvery = Math.ceil(arrivals.filter(Boolean).length / MOST_LABELS);
  let count = 0;
  return arrivals.map((version) => version && el("span.promotion", count++ % labelEvery === 0 && `v${version}`));
}

function stretch(kind, from, to, background) {
  return el(`span.${kind}`, { style: { bottom: along(from), height: along(to - from), background } });
}

function draw(element, periods, columns, [low, high], keys) {
  const [start, end] = [periods[0].start, periods.at(-1).end];
  const place = scaleOver([start, end].map(Date.parse));
  const length = Date.parse(periods[0].end) - Date.parse(start);
  const show = (time) => time.slice(0, length < DAY ? 16 : 10).replace("T", " ");
  const cells = periods.map((period, index) => {
    const [from, to] = [period.start, period.end].map(Date.parse).map(place);
    const title = `From ${show(period.start)}: ${columns[index].says}`;
    const style = { left: along(from), width: along(to - from) };
    return el("div.period", { title, role: "img", ariaLabel: title, style }, columns[index].marks);
  });
  const ticks = [high, low].map((value) => el("span", figure(rounded(value, 10 * high || 1))));
  fill(
    element,
    el(
      "div.timeline",
      el("div.levels", ticks),
      el("div.periods", cells),
      el("div.times", el("span", show(start)), el("span", `${show(end)} UTC`)),
    ),
    legend(keys),
  );
}
