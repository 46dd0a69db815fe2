// The colours of classes, and the small marks that every chart is made of.

import { along, el, wrappable } from "./dom.js";
import { counted } from "./format.js";

// Okabe and Ito's, which people with any kind of colour blindness can tell apart.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"];
const GOLDEN_ANGLE = 137.5;
const MOST_IN_LEGEND = 12;

export const classColour = (index) => PALETTE[index] ?? `hsl(${index * GOLDEN_ANGLE} 45% 55%)`;

export function chip(label, colour) {
  const swatch = el("span.swatch", { style: { background: colour } });
  return el("span.chip", swatch, el("bdi", wrappable(`${label}`)));
}

export const classChip = (label, classes) => chip(label, classColour(classes.indexOf(label)));

export const legend = (...entries) => el("div.legend", ...entries);

/** Names the colours of some classes, or of the first few of many. */
export function classKeys(labels, classes) {
  const others = labels.length - MOST_IN_LEGEND;
  const chips = labels.slice(0, MOST_IN_LEGEND).map((label) => classChip(label, classes));
  return [...chips, others > 0 && el("span", counted(others, "other class"))];
}

/** The stretch of a track between two fractions. */
export function segment(from, to, colour) {
  const [left, width] = [Math.min(from, to), Math.abs(to - from)].map(along);
  return el("span.segment", { style: { left, width, background: colour } });
}

export const dot = (at) => el("span.dot", { style: { left: along(at) } });

export const notch = (at, title) => el("span.notch", { title, style: { left: along(at) } });

export const trackCell = (...marks) => el("td.wide", el("div.track", ...marks));

/** A function from a value to where it lies between the least and the greatest of `values`. */
export function scaleOver(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => (high > low ? (value - low) / (high - low) : 0.5);
}
