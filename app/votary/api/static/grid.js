// A two-column model's predictions over a grid, within whatever limits the server has.

import { request } from "./api.js";
import { rowsBody } from "./rows.js";

export const SIDE = 112;
const MOST_REQUESTS = 16; // Beyond this, a coarser picture is better than a flood.
const MOST_SHARES = 150_000; // Each point comes back with a probability for every class.

let rowsPerRequest = SIDE ** 2; // Shrinks until the server stops answering 413.

/** Resolves to `{width, height, points}`; the points run along x first. */
export async function scoreGrid(model, combiner, axes, signal) {
  const most = Math.min(rowsPerRequest * MOST_REQUESTS, MOST_SHARES / (model.classes?.length ?? 1));
  const side = Math.min(SIDE, Math.floor(Math.sqrt(most)));
  const [xs, ys] = axes.map((axis) => axis.samples(side));
  const rows = ys.flatMap((y) => xs.map((x) => [x, y]));
  const query = { model: model.name, version: model.version, combiner, record: "false" };
  const points = [];
  try {
    while (points.length < rows.length) {
      const body = rowsBody(model.columns, rows.slice(points.length).slice(0, rowsPerRequest));
      const answer = await request("predict", { query, body, signal, seconds: 60 });
      const { predictions, probabilities: shares } = answer;
      points.push(...predictions.map((prediction, i) => ({ prediction, shares: shares?.[i] })));
    }
  } catch (error) {
    if (error.status !== 413 || rowsPerRequest === 1) throw error;
    rowsPerRequest = Math.ceil(rowsPerRequest / 2);
    return scoreGrid(model, combiner, axes, signal);
  }
  return { width: xs.length, height: ys.length, points };
}
