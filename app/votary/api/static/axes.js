// A column laid out from 0 to 1, for the sliders and the boundary. Cells are text, as in the form.
//
//   cellAt(fraction)   the cell at a place
//   placeOf(cell)      its place, or NaN if it has none
//   samples(most)      cells that stand for equal stretches of the axis
//   ticks              cells to label
//   step               how far an arrow key moves

import { rounded } from "./format.js";

const DAY = 86_400_000;
const MOST_CATEGORY_TICKS = 6;

export function axisOf(column) {
  if (column.type === "categorical") return categoryAxis(column.categories);
  return column.type === "date" ? dateAxis(column) : numberAxis(column);
}

const middles = (count) => Array.from({ length: count }, (_, index) => (index + 0.5) / count);

function categoryAxis(categories) {
  const { length } = categories;
  const cellAt = (fraction) => categories[Math.min(Math.floor(fraction * length), length - 1)];
  const samples = (most) => middles(Math.min(most, length)).map(cellAt);
  return {
    cellAt,
    placeOf: (cell) => middles(length)[categories.indexOf(cell)] ?? NaN,
    samples,
    ticks: samples(MOST_CATEGORY_TICKS),
    step: 1 / length,
  };
}

/** `grain` is the least difference that `write` can show. */
function continuousAxis({ low, high, read, write, grain = 0 }) {
  const span = high - low || grain || 1;
  const cellAt = (fraction) => write(low + fraction * span);
  return {
    cellAt,
    placeOf: (cell) => (cell.trim() ? (read(cell.trim()) - low) / span : NaN),
    samples: (most) => middles(most).map(cellAt),
    step: Math.max(1 / 50, grain / span),
  };
}

function numberAxis({ low, high, whole: isWhole }) {
  const span = high - low || 1;
  const write = (value) => `${isWhole ? Math.round(value) : rounded(value, span)}`;
  const axis = continuousAxis({ low, high, read: Number, write, grain: isWhole ? 1 : 0 });
  return { ...axis, ticks: [...new Set(roundNumbers(low, span).map(write))] };
}

/** Up to five multiples of 1, 2 or 5 times a power of ten. */
function roundNumbers(low, span) {
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const gap = power * [1, 2, 5, 10].find((factor) => span / (factor * power) < 5);
  const first = Math.ceil(low / gap);
  return [0, 1, 2, 3, 4].map((index) => (first + index) * gap).filter((at) => at <= low + span);
}

/** Days, moments or times of day, written as the column's own cells are. */
function dateAxis(column) {
  const isTime = /^\d\d:/.test(column.low);
  const isDay = !isTime && !`${column.low}${column.high}`.includes("T");
  const zone = column.low.endsWith("Z") ? "Z" : "";
  const read = (text) => {
    const cell = String(text).replace(/Z$/, "");
    if (!/^(\d{4}-|\d\d:)/.test(cell)) return NaN; // Other spellings are the server's to judge.
    return Date.parse(isTime ? `1970-01-01T${cell}Z` : cell.includes("T") ? `${cell}Z` : cell);
  };
  const write = (time) => {
    const written = new Date(isDay ? time + DAY / 2 : time).toISOString();
    return written.slice(isTime ? 11 : 0, isDay ? 10 : 19) + zone;
  };
  const [low, high] = [column.low, column.high].map(read);
  const axis = continuousAxis({ low, high, read, write, grain: isDay ? DAY : 1000 });
  return { ...axis, ticks: axis.samples(2) };
}
