// Plots with a column for each period. Periods without records stay empty, so time runs evenly.

import { along, el, fill } from "./dom.js";
import { counted, figure, rounded } from "./format.js";
import { chip, scaleOver } from "./marks.js";

export const LIVE = "var(--accent)";
export const EXPECTED = "var(--expected)";
export const NOISE = "var(--live-noise)";
export const FEW_ROWS = 30; // The server judges no score on fewer.
const DAY = 86_400_000;

/** Two standard errors each way. No loss is below zero. */
export const spanOf = ({ value, error }) => [Math.max(value - 2 * error, 0), value + 2 * error];

export function drawTraffic(element, periods) {
  const most = Math.max(...periods.map(({ rows }) => rows));
  const columns = periods.map(({ rows, labelled }) => ({
    says: `${counted(rows, "record")}, ${counted(labelled, "outcome")}`,
    marks: [stretch("bar", 0, rows / most, NOISE), stretch("bar", 0, labelled / most, LIVE)],
  }));
  const legend = [chip("Records", NOISE), chip("With an outcome", LIVE)];
  draw(element, periods, columns, [0, most], legend);
}

/** `losses` has a `{value, error}` for each period that has scores. */
export function drawLosses(element, periods, losses, promised) {
  // The noise of a period with few rows would flatten all others, so it may run off the plot.
  const reach = (loss, index) => (periods[index].scored < FEW_ROWS ? loss.value : spanOf(loss));
  const ends = losses.flatMap((loss, index) => (loss ? reach(loss, index) : []));
  if (promised) ends.push(...spanOf(promised));
  const scale = scaleOver(ends);
  const place = (value) => Math.min(Math.max(scale(value), 0), 1);
  const columns = losses.map((loss, index) => ({
    says: loss ? `${figure(loss.value)} on ${counted(periods[index].scored, "row")}` : "no score",
    marks: loss && [
      stretch("whisker", ...spanOf(loss).map(place), NOISE),
      el("span.point", { style: { bottom: along(place(loss.value)) } }),
    ],
  }));
  const band = promised && stretch("band", ...spanOf(promised).map(place), EXPECTED);
  const legend = [
    chip("Live", LIVE),
    chip("Validation", EXPECTED),
    el("span.faint", "± two standard errors"),
  ];
  draw(element, periods, columns, [Math.min(...ends), Math.max(...ends)], legend, band);
}

function stretch(kind, from, to, background) {
  return el(`span.${kind}`, { style: { bottom: along(from), height: along(to - from), background } });
}

function draw(element, periods, columns, [low, high], legend, backdrop) {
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
      el("div.periods", backdrop, cells),
      el("div.times", el("span", show(start)), el("span", `${show(end)} UTC`)),
    ),
    el("div.legend", legend),
  );
}
