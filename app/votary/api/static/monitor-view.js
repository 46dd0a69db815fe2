// The monitor's report: its verdict, its plots over time, drift by column, and the replay's scores.

import { recallAmong, remember } from "./bookmark.js";
import { byId, el, fill, rowHeading, table } from "./dom.js";
import { counted, duration, percent } from "./format.js";
import { chip, dot, legend, scaleOver, segment, trackCell } from "./marks.js";
import { measureTitle, measured, whichIsBetter, withNoise } from "./measures.js";
import { showGroups, showServed } from "./monitor-tables.js";
import { drawLosses, drawTraffic, EXPECTED, LIVE, NOISE, spanOf } from "./timeline.js";

const MOST_NAMES = 30;
const FEWEST_ROWS = 30; // Fewer rule out no drift, however gross.

const find = (scores, { kind, name }) => scores.find((s) => s.kind === kind && s.name === name);

export function showReport(report, model, by) {
  const loss = report.judged_by;
  showSummary(report);
  showServed(report);
  drawTraffic(byId("monitor-traffic"), report.periods);
  showGroups(report, by);
  showDrift(report, model);

  const hasScores = report.leaderboard.some((score) => measured(score, loss));
  byId("monitor-scores-card").hidden = !hasScores;
  const plot = (line) => (line ? plotReplay(report, line) : plotServed(report));
  if (hasScores) showScores(report, plot);
  else plot();
}

function showSummary({ status, headline, rows, labelled, unmatched, delay, notes }) {
  const late =
    delay &&
    ` Half of the outcomes came within ${duration(delay.median)}, and nine in ten within ${duration(delay.p90)}.`;
  fill(
    byId("monitor-summary"),
    el(`p.verdict.${status}`, headline),
    el("p", `${counted(rows, "record")}, ${counted(labelled, "outcome")}.`, late),
    unmatched > 0 && el("p.warning", `${counted(unmatched, "outcome")} matched no record.`),
    el("ul.faint", notes.map((note) => el("li", note))),
  );
}

function plotServed({ periods, judged_by: loss }) {
  const points = periods.map(({ served, estimated, promised }) => ({
    actual: measured(served, loss),
    estimated: measured(estimated, loss),
    expected: measured(promised, loss),
    rows: served?.rows,
  }));
  plotLosses(`${measureTitle(loss)} over time. ${whichIsBetter(loss)}.`, periods, points);
}

function plotReplay({ periods, expected, version, judged_by: loss }, line) {
  const points = periods.map(({ leaderboard, scored }) => ({
    actual: measured(find(leaderboard, line), loss),
    expected: measured(find(expected, line), loss),
    rows: scored,
  }));
  plotLosses(`${measureTitle(loss)} of ${line.name}, version ${version}`, periods, points);
}

function plotLosses(title, periods, points) {
  const hasPoints = points.some(({ actual, estimated }) => actual || estimated);
  byId("monitor-loss-card").hidden = !hasPoints;
  byId("monitor-loss-title").textContent = title;
  if (hasPoints) drawLosses(byId("monitor-loss"), periods, points);
}

function showDrift({ drift: findings, read, version }, { columns }) {
  if (read < FEWEST_ROWS && !findings.length) {
    const reason = `Version ${version} has read ${counted(read, "new row")}, so drift is unknown.`;
    fill(byId("monitor-drift"), el("p.faint", reason));
    return;
  }
  const bar = (share, colour) => el("div.track", { title: percent(share) }, segment(0, share, colour));
  const rows = findings.map(({ kind, column, share, expected, message }) =>
    el(
      "tr",
      rowHeading(kind === "predictions" ? `Predicted ${column}` : column),
      // A relation's figures are correlations, not shares.
      el("td.bars", kind !== "relation" && [bar(share, LIVE), bar(expected, EXPECTED)]),
      el("td.finding", message),
    ),
  );
  const moved = new Set(findings.map(({ column }) => column));
  const steady = columns.map(({ name }) => name).filter((name) => !moved.has(name));
  const names = steady.length > MOST_NAMES ? counted(steady.length, "column") : steady.join(", ");
  fill(
    byId("monitor-drift"),
    rows.length > 0 && el("table", { ariaLabel: "Drift" }, rows),
    rows.length > 0 && legend(chip("Recorded", LIVE), chip("Training", EXPECTED)),
    steady.length > 0 && read >= FEWEST_ROWS && el("p.faint", `No drift: ${names}.`),
  );
}

/** Choosing a line plots it over time. With none chosen, the served answers are plotted. */
function showScores({ leaderboard, expected, version, scored, judged_by: loss }, plot) {
  const pairs = leaderboard.map((score) => [measured(score, loss), measured(find(expected, score), loss)]);
  const place = scaleOver(pairs.flat().filter(Boolean).flatMap(spanOf));
  const lines = leaderboard.map(({ kind, name }) => `${kind}-${name}`);
  const choose = (chosen) => {
    rows.forEach((row, index) => (row.ariaCurrent = `${index === chosen}`));
    remember("line", lines[chosen] ?? null);
    plot(leaderboard[chosen]);
  };
  const rows = leaderboard.map((score, index) => {
    const [live, promised] = pairs[index];
    const stretch = (estimate, colour) => estimate && segment(...spanOf(estimate).map(place), colour);
    const row = el(
      "tr.choice",
      { tabIndex: 0 },
      rowHeading(score.name),
      el("td.label.faint", score.kind),
      trackCell(stretch(promised, EXPECTED), stretch(live, NOISE), dot(place(live.value))),
      el("td", withNoise(score, loss)),
      el("td.faint", withNoise(find(expected, score), loss)),
    );
    row.onclick = () => {
      choose(row.ariaCurrent === "true" ? -1 : index);
      byId("monitor-loss-card").scrollIntoView({ block: "nearest" });
    };
    row.onkeydown = ({ key }) => key === "Enter" && row.click();
    return row;
  });
  const headings = ["Name", "Kind", measureTitle(loss), "Replayed", "Validation"];
  const spread = el("span.faint", "Bars reach two standard errors each way");
  fill(
    byId("monitor-scores"),
    table(headings, rows),
    legend(chip("Replayed", LIVE), chip("Validation", EXPECTED), spread),
  );
  byId("monitor-scores-title").textContent = `Version ${version}, replayed on ${counted(scored, "row")}`;
  byId("monitor-better").textContent = whichIsBetter(loss);
  choose(lines.indexOf(recallAmong("line", lines)));
}
