// How far each column moved the prediction, from /explain.

import { latestOnly, pause, request } from "./api.js";
import { byId, el, fill, rowHeading } from "./dom.js";
import { counted, figure, percent } from "./format.js";
import { scaleOver, segment, trackCell } from "./marks.js";

const MOST_COLUMNS = 8;
const SETTLING_MS = 120; // Explaining is heavy, so it waits for the row to stop changing.

const panel = byId("reasons");
const run = latestOnly(byId("reasons-error"), panel);

/** Explains the row that `answer` is for, with the same version and combiner. */
export function showReasons({ model, version, combiner, classes }, body) {
  run(async (signal) => {
    await pause(SETTLING_MS, signal);
    try {
      const query = { model, version, combiner, record: "false" };
      draw(await request("explain", { query, body, signal }), Boolean(classes));
    } catch (error) {
      if (!signal.aborted) fill(panel);
      throw error;
    }
  });
}

export function clearReasons() {
  run(() => fill(panel));
}

function draw({ predictions: [label], explanations: [explanation] }, isProbability) {
  const { base, output, contributions } = explanation;
  const moves = Object.entries(contributions).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  if (moves.length > MOST_COLUMNS) {
    const others = moves.splice(MOST_COLUMNS - 1);
    moves.push([counted(others.length, "other column"), others.reduce((sum, [, m]) => sum + m, 0)]);
  }
  const place = scaleOver([0, ...moves.map(([, move]) => move)]);
  const size = (move) => (isProbability ? `${(move * 100).toFixed(1)} pts` : figure(move));
  const rows = moves.map(([name, move]) =>
    el(
      "tr",
      rowHeading(name),
      trackCell(segment(place(0), place(move), move < 0 ? "var(--against)" : "var(--accent)")),
      el("td", move < 0 ? "−" : "+", size(Math.abs(move))),
    ),
  );
  const [from, to] = [base, output].map(isProbability ? percent : figure);
  const subject = isProbability ? ["the probability of ", el("bdi", `${label}`)] : "the prediction";
  fill(
    panel,
    el("p.faint", "The columns move ", subject, ` from a base of ${from} to ${to}.`),
    el("table", { ariaLabel: "Contributions" }, rows),
  );
}
