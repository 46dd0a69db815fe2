// A two-column model's decision boundary, on which a pointer or the arrow keys move the row.

import { latestOnly } from "./api.js";
import { axisOf } from "./axes.js";
import { along, byId, el, fill, wrappable } from "./dom.js";
import { figure } from "./format.js";
import { SIDE, scoreGrid } from "./grid.js";
import { chip, classColour, classKeys, scaleOver } from "./marks.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const LETTERS_ACROSS = 30; // With more, ticks wrap, or on a phone stand on end.

const plot = byId("boundary");
const canvas = byId("surface");
const marker = byId("marker");
const run = latestOnly(byId("boundary-error"), plot, { retries: true });

const clamp = (fraction) => Math.min(Math.max(fraction, 0), 1);

export class Boundary {
  /** Shows the card if the model suits it, and otherwise hides it and returns null. */
  static open(model, onPick) {
    const suits = model.columns.length === 2
      && model.columns.every(({ type, low }) => type !== "text" && low !== null)
      && model.columns.every(({ categories }) => categories?.length !== 0);
    byId("boundary-card").hidden = !suits;
    run(clear);
    return suits ? new Boundary(model, onPick) : null;
  }

  constructor(model, onPick) {
    this.model = model;
    this.axes = model.columns.map(axisOf);
    byId("boundary-title").textContent = model.classes ? "Decision boundary" : "Predicted values";
    this.#label(0, "x", "left");
    this.#label(1, "y", "bottom");
    const pick = (places) => onPick(this.axes.map((axis, i) => axis.cellAt(clamp(places[i]))));
    const point = ({ clientX, clientY }) => {
      const { left, bottom, width, height } = canvas.getBoundingClientRect();
      pick([(clientX - left) / width, (bottom - clientY) / height]);
    };
    plot.onpointerdown = (event) => {
      if (event.button !== 0) return;
      plot.setPointerCapture(event.pointerId);
      point(event);
    };
    plot.onpointermove = (event) => plot.hasPointerCapture(event.pointerId) && point(event);
    plot.onkeydown = (event) => {
      if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
      event.preventDefault();
      const steps = ARROWS[event.key].map((step) => (event.shiftKey ? 5 * step : step));
      const start = this.places.map((place) => (Number.isFinite(place) ? clamp(place) : 0.5));
      pick(this.axes.map((axis, i) => start[i] + steps[i] * axis.step));
    };
  }

  /** `placesRead` are the server's, which knows spellings of numbers and dates that the page does not. */
  mark(cells, placesRead = []) {
    this.places = this.axes.map((axis, index) => placesRead[index] ?? axis.placeOf(cells[index]));
    // Rounding may leave a picked cell just outside.
    marker.hidden = !this.places.every((place) => Math.abs(place - clamp(place)) < 0.01);
    [marker.style.left, marker.style.bottom] = this.places.map(along);
  }

  draw(combiner) {
    if (combiner === this.combiner) return;
    this.combiner = combiner;
    run(async (signal) => {
      try {
        paint(await scoreGrid(this.model, combiner, this.axes, signal), this.model.classes);
      } catch (error) {
        if (signal.aborted) return;
        this.combiner = null; // The next answer tries again.
        clear();
        throw error;
      }
    });
  }

  #label(index, letter, side) {
    const { ticks, placeOf } = this.axes[index];
    const tick = (cell) => el("span", { style: { [side]: along(placeOf(cell)) } }, wrappable(cell));
    byId(`${letter}-name`).textContent = this.model.columns[index].name;
    const strip = byId(`${letter}-ticks`);
    fill(strip, ticks.map(tick));
    strip.style.setProperty("--count", ticks.length);
    const longest = Math.max(...ticks.map((cell) => cell.length));
    strip.style.setProperty("--longest", longest);
    strip.classList.toggle("crowded", longest * ticks.length > LETTERS_ACROSS);
  }
}

function clear() {
  canvas.width = canvas.height = SIDE;
  fill(byId("legend"));
}

/** The paint is translucent, so one picture suits a light page and a dark one. */
function paint({ width, height, points }, classes) {
  const { shade, legend } = classes ? classShading(points, classes) : valueShading(points);
  clear();
  const context = canvas.getContext("2d");
  const edge = (index, count) => Math.round((index / count) * SIDE);
  points.forEach((point, index) => {
    const [x, y] = [index % width, height - 1 - Math.floor(index / width)];
    const [left, top] = [edge(x, width), edge(y, height)];
    [context.fillStyle, context.globalAlpha] = shade(point);
    context.fillRect(left, top, edge(x + 1, width) - left, edge(y + 1, height) - top);
  });
  fill(byId("legend"), legend);
}

function classShading(points, classes) {
  const predicted = new Set(points.map(({ prediction }) => prediction));
  const labels = classes.filter((label) => predicted.has(label));
  const chance = 1 / classes.length;
  return {
    shade({ prediction, shares }) {
      const index = classes.indexOf(prediction);
      return [classColour(index), 0.2 + 0.55 * clamp((shares[index] - chance) / (1 - chance))];
    },
    legend: [...classKeys(labels, classes), el("span.faint", "Fainter is less sure")],
  };
}

function valueShading(points) {
  const values = points.map(({ prediction }) => prediction);
  const place = scaleOver(values);
  const [low, high] = [0, 1].map(classColour);
  return {
    shade: ({ prediction }) => {
      const level = 2 * place(prediction) - 1;
      return [level < 0 ? low : high, 0.85 * Math.abs(level)];
    },
    legend: [
      chip(`lowest ${figure(Math.min(...values))}`, low),
      chip(`highest ${figure(Math.max(...values))}`, high),
    ],
  };
}
