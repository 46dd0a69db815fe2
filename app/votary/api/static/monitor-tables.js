// The monitor's tables of the answers that were given: in all, and by group.

import { byId, el, fill, rowHeading, table } from "./dom.js";
import { counted } from "./format.js";
import { measureTitle, measured, withNoise } from "./measures.js";
import { FEW_ROWS } from "./timeline.js";

const PLAIN_MEASURES = ["error", "precision", "recall", "actual_to_expected", "pinball_loss", "mae"];
const RATES = ["flag_rate", "false_positive_rate", "recall"];
const MOST_GROUPS = 30;

export function showServed({ served, estimated, promised, flagged, judged_by: loss }) {
  const measures = measuresIn([served, estimated], [loss, ...PLAIN_MEASURES]);
  byId("monitor-served-card").hidden = !measures.length;
  const rows = measures.map((measure) =>
    el(
      "tr",
      rowHeading(measureTitle(measure)),
      el("td", withNoise(served, measure)),
      [estimated, promised].map((score) => el("td.faint", withNoise(score, measure))),
    ),
  );
  fill(
    byId("monitor-served"),
    table(["Measure", "True", "Estimated", "Expected"], rows),
    flagged.length > 0 && el("p.faint", `Precision and recall are about the answer ${named(flagged)}.`),
    el("p.faint", "An estimate needs no outcomes. It sees a change in who comes, but not in how they behave."),
  );
}

export function showGroups({ groups, flagged, judged_by: loss }, by) {
  const all = Object.entries(groups).sort(([, first], [, second]) => second.rows - first.rows);
  const shown = all.slice(0, MOST_GROUPS);
  byId("monitor-groups-card").hidden = !shown.length;
  byId("monitor-groups-title").textContent = `By ${by}`;
  const wanted = [loss, "error", "actual_to_expected", "mae", ...RATES];
  const measures = measuresIn(shown.map(([, group]) => group), wanted);
  const rows = shown.map(([value, group]) =>
    el(
      "tr",
      rowHeading(`${value || "(blank)"}${isSmall(group) ? " †" : ""}`),
      [group.rows, group.scored].map((count) => el("td", count.toLocaleString("en"))),
      measures.map((measure) => el("td", withNoise(group, measure), ratio(group[`${measure}_ratio`]))),
    ),
  );
  const remarks = [
    flagged.length > 0 && `To flag is to answer ${named(flagged)}. In brackets: each rate over the highest group's.`,
    shown.some(([, group]) => isSmall(group)) && `† Under ${FEW_ROWS} rows: too few to trust.`,
    shown.length < all.length && `These are the ${shown.length} largest of ${counted(all.length, "group")}.`,
  ];
  fill(
    byId("monitor-groups"),
    table(["Group", "Records", "Scored", ...measures.map(measureTitle)], rows),
    el("p.faint", remarks.filter(Boolean).join(" ")),
  );
}

const named = (classes) => classes.map((label) => `“${label}”`).join(" or ");

const isSmall = ({ rows, scored }) => (scored || rows) < FEW_ROWS;

const ratio = (value) => Number.isFinite(value) && el("span.faint", ` (${value.toFixed(2)})`);

const measuresIn = (scores, wanted) =>
  [...new Set(wanted)].filter((measure) => scores.some((score) => measured(score, measure)));
