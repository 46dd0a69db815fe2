// The race between a challenger and the current version, on the Monitor tab.

import { byId, el, fill, rowHeading, table } from "./dom.js";
import { counted, figure, percent } from "./format.js";
import { dot, scaleOver, segment, trackCell } from "./marks.js";
import { measureName, measureTitle, measured, withNoise } from "./measures.js";
import { EXPECTED, NOISE } from "./timeline.js";

const TITLES = { undecided: "Undecided", better: "Better", worse: "Worse", held_back: "Held back" };
const TONES = { better: ".ok", worse: ".alarm", held_back: ".unreadable" };
const PLAIN_MEASURES = ["error", "auc", "mae"];

/** Shows a model's rollout, or hides the card if there is none. */
export function showRace(rollout) {
  const card = byId("monitor-race");
  card.hidden = !rollout?.challenger;
  if (card.hidden) return;
  const { status, headline, reason, race, warnings } = rollout;
  fill(
    card,
    el("h2", "Rollout"),
    el(`p.verdict${TONES[status] ?? ""}`, status && `${TITLES[status]}. `, headline),
    race && el("p", counts(race)),
    race?.scores && el("div.sheet.scroller", scoreTable(race)),
    Number.isFinite(race?.margin) && gainPlot(race),
    el("p.faint", reason),
    warnings.map((warning) => el("p.warning", warning)),
  );
}

function counts({ rows, labelled, shadowed, answered, changed }) {
  const sentences = [
    `${counted(rows, "record")} since it began, ${labelled.toLocaleString("en")} with an outcome.`,
    shadowed > 0 && `It scored ${shadowed.toLocaleString("en")} as a shadow.`,
    answered > 0 && `It answered ${answered.toLocaleString("en")} as a canary.`,
    changed !== null && `The two versions disagree on ${percent(changed)}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function scoreTable({ scores, judged_by: loss }) {
  const measures = [...new Set([loss, ...PLAIN_MEASURES])].filter((key) => measured(scores[0], key));
  const rows = scores.map((score, index) =>
    el(
      "tr",
      rowHeading(`${score.version}, ${index ? "the challenger" : "current"}`),
      measures.map((measure) => el("td", withNoise(score, measure))),
    ),
  );
  return table(["Version", ...measures.map(measureTitle)], rows);
}

/** The gain with its margin. The race is decided once that stretch no longer touches the tie. */
function gainPlot({ gain, margin, judged_by: loss }) {
  const reach = Math.abs(gain) + margin || 1;
  const place = scaleOver([-reach, reach]);
  const tie = segment(place(-reach / 200), place(reach / 200), EXPECTED);
  const stretch = segment(place(gain - margin), place(gain + margin), NOISE);
  const [value, noise] = [gain, margin].map((number) => figure(Number(number.toPrecision(2))));
  const row = el(
    "tr",
    rowHeading(`Gain in ${measureName(loss)}`),
    trackCell(stretch, tie, dot(place(gain))),
    el("td", `${value} ±${noise}`),
  );
  const key = "The race is decided once the bar clears the tie in the middle. Right is better.";
  return el("div.stack.sheet", el("table", { ariaLabel: "Gain" }, row), el("p.faint", key));
}
