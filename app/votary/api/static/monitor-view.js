// The monitor's report: its verdict, its plots over time, drift by column, and every score.

import { recall, remember } from "./bookmark.js";
import { byId, el, fill, rowHeading, table } from "./dom.js";
import { counted, percent } from "./format.js";
import { chip, dot, scaleOver, segment, trackCell } from "./marks.js";
import { measureTitle, whichIsBetter } from "./measures.js";
import { drawLosses, drawTraffic, EXPECTED, FEW_ROWS, LIVE, NOISE, spanOf } from "./timeline.js";

const MOST_NAMES = 30;

const find = (scores, { kind, name }) => scores.find((s) => s.kind === kind && s.name === name);

export function showReport(report, model) {
  const { rows, labelled, version, drift, notes, periods } = report;
  const loss = report.judged_by;
  // Some rows allow no score: an AUC, for one, needs two classes.
  const estimate = (score) =>
    Number.isFinite(score?.[loss]) && { value: score[loss], error: score[`${loss}_se`] };
  const hasScores = report.leaderboard.some(estimate);
  const drifted = new Set(drift.map(({ column }) => column)).size;
  fill(
    byId("monitor-summary"),
    el("p.headline", el("strong", counted(rows, "record")), `, ${counted(labelled, "outcome")}`),
    drifted
      ? el("p.warning", `Drift was found in ${counted(drifted, "column")}.`)
      : el("p.notice", "No drift was found."),
    verdict(report, hasScores),
    el("ul.faint", notes.map((note) => el("li", note))),
  );
  drawTraffic(byId("monitor-traffic"), periods);
  showDrift(drift, model);

  const plot = (line) => {
    const title = `${measureTitle(loss)} of ${line.name}, version ${version}`;
    byId("monitor-loss-title").textContent = title;
    const losses = periods.map(({ leaderboard }) => estimate(find(leaderboard, line)));
    drawLosses(byId("monitor-loss"), periods, losses, estimate(find(report.expected, line)));
  };
  for (const id of ["monitor-loss-card", "monitor-scores-card"]) byId(id).hidden = !hasScores;
  if (hasScores) showScores(report, estimate, plot);
}

function verdict({ scored, worse, combiner, judged_by: loss }, hasScores) {
  if (!scored) return el("p.faint", "There are no scores yet. They need outcomes.");
  if (!hasScores) return el("p.faint", `${measureTitle(loss)} needs outcomes of more classes.`);
  if (scored < FEW_ROWS) return el("p.faint", `Scores are not judged on under ${FEW_ROWS} rows.`);
  const how = worse ? "worse than in validation" : "no worse than in validation";
  const text = `On ${counted(scored, "row")}, ${combiner} scores ${how}, beyond noise.`;
  return el(worse ? "p.warning" : "p.notice", text);
}

function showDrift(findings, { columns }) {
  const bar = (share, colour) => el("div.track", { title: percent(share) }, segment(0, share, colour));
  const rows = findings.map(({ column, share, expected, message }) =>
    el(
      "tr",
      rowHeading(column),
      el("td.bars", bar(share, LIVE), bar(expected, EXPECTED)),
      el("td.finding", message),
    ),
  );
  const moved = new Set(findings.map(({ column }) => column));
  const steady = columns.map(({ name }) => name).filter((name) => !moved.has(name));
  const names = steady.length > MOST_NAMES ? counted(steady.length, "column") : steady.join(", ");
  fill(
    byId("monitor-drift"),
    rows.length > 0 && el("table", { ariaLabel: "Drift" }, rows),
    rows.length > 0 && el("div.legend", chip("Recorded", LIVE), chip("Training", EXPECTED)),
    steady.length > 0 && el("p.faint", `No drift: ${names}.`),
  );
}

/** Choosing a line plots it over time. */
function showScores({ leaderboard, expected, combiner, judged_by: loss }, estimate, plot) {
  const pairs = leaderboard.map((score) => [estimate(score), estimate(find(expected, score))]);
  const place = scaleOver(pairs.flat().filter(Boolean).flatMap(spanOf));
  const lines = leaderboard.map(({ kind, name }) => `${kind}-${name}`);
  const usual = `combiner-${combiner}`;
  const rows = leaderboard.map((score, index) => {
    const [live, promised] = pairs[index];
    const stretch = (one, colour) => one && segment(...spanOf(one).map(place), colour);
    const row = el(
      "tr.choice",
      { tabIndex: 0 },
      rowHeading(score.name),
      el("td.label.faint", score.kind),
      trackCell(stretch(promised, EXPECTED), stretch(live, NOISE), dot(place(live.value))),
      el("td", withNoise(live)),
      el("td.faint", promised ? withNoise(promised) : "–"),
    );
    row.onclick = () => {
      for (const other of rows) other.ariaCurrent = `${other === row}`;
      remember("line", lines[index], usual);
      plot(score);
    };
    row.onkeydown = ({ key }) => key === "Enter" && row.click();
    return row;
  });
  const headings = ["Name", "Kind", measureTitle(loss), "Live", "Validation"];
  fill(byId("monitor-scores"), table(headings, rows));
  byId("monitor-better").textContent = whichIsBetter(loss);
  (rows[lines.indexOf(recall("line"))] ?? rows[lines.indexOf(usual)]).click();
}

function withNoise({ value, error }) {
  const places = Math.min(Math.max(2 - Math.floor(Math.log10(value || 1)), 0), 12);
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
  return `${value.toLocaleString("en", digits)} ±${error.toLocaleString("en", digits)}`;
}
