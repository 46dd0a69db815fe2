// How far each column, and each telling word, moved the prediction, from /explain.

import { latestOnly, pause, request } from "./api.js";
import { bind } from "./bookmark.js";
import { byId, el, fill, rowHeading } from "./dom.js";
import { counted, figure, percent, rounded } from "./format.js";
import { chip, classColour, legend, scaleOver, segment, trackCell } from "./marks.js";

const MOST_COLUMNS = 8;
const SECONDS = 60;
const SETTLING_MS = 120; // Explaining is heavy, so it waits for the row to stop changing.

const panel = byId("reasons");
const classSelect = byId("explained");
const run = latestOnly(byId("reasons-error"), panel, { retries: true });

const largestFirst = ([, first], [, second]) => Math.abs(second) - Math.abs(first);

/** With one class for every row, the bars keep their direction when the answer flips. */
export function offerClasses({ classes, positive_class: positive }, onChange) {
  const options = (classes ?? []).map((label) => new Option(label, label));
  fill(classSelect, new Option("the predicted class", ""), options);
  bind(classSelect, "class", `${positive ?? ""}`, onChange);
  byId("explained-field").hidden = !classes;
}

/** Explains the row that `answer` is for, with the same version and combiner. */
export function showReasons({ model, version, combiner, classes }, body) {
  run(async (signal) => {
    await pause(SETTLING_MS, signal);
    try {
      const query = { model, version, combiner, class: classSelect.value, record: "false" };
      const answer = await request("explain", { query, body, signal, seconds: SECONDS });
      const label = classes && (query.class || `${answer.predictions[0]}`);
      draw(answer.explanations[0], label, colours(classes, label));
    } catch (error) {
      if (!signal.aborted) fill(panel);
      throw error;
    }
  });
}

export function clearReasons() {
  run(() => fill(panel));
}

/** For a rise and a fall. Of two classes, a bar has the colour of the one that it favours. */
function colours(classes, label) {
  if (classes?.length !== 2) return ["var(--accent)", "var(--against)"];
  const index = classes.map(String).indexOf(label);
  return [index, 1 - index].map(classColour);
}

/** `label` is the class whose probability is explained, if any. */
function draw({ base, output, contributions, words = {} }, label, colours) {
  const moves = Object.entries(contributions).sort(largestFirst);
  if (moves.length > MOST_COLUMNS) {
    const others = moves.splice(MOST_COLUMNS - 1);
    moves.push([counted(others.length, "other column"), others.reduce((sum, [, m]) => sum + m, 0)]);
  }
  const [from, to] = [base, output].map(label ? percent : amountLike(moves));
  const subject = () => (label ? ["the probability of ", el("bdi", label)] : ["the prediction"]);
  const wordsOf = ([column, effects]) => {
    const moves = Object.entries(effects).sort(largestFirst);
    const meaning = ["What each adds to ", ...subject(), ", on average over random parts of the text."];
    return [
      el("h3", "Words in ", el("bdi", column)),
      el("p.faint", moves.length ? meaning : "No word stands out."),
      moves.length > 0 && bars(`Words in ${column}`, moves, label, colours),
    ];
  };
  fill(
    panel,
    el("p.faint", "This row moves ", subject(), ` from an average of ${from} to ${to}.`),
    bars("Contributions", moves, label, colours),
    legend(chip("Raises it", colours[0]), chip("Lowers it", colours[1])),
    Object.entries(words).flatMap(wordsOf),
  );
}

/** Writes amounts to three digits of the largest move. */
const amountLike = (moves) => (value) => figure(rounded(value, 10 * moves[0][1]));

function bars(title, moves, label, [rise, fall]) {
  const place = scaleOver([0, ...moves.map(([, move]) => move)]);
  const size = (move) => (label ? `${(move * 100).toFixed(1)} pts` : amountLike(moves)(move));
  const rows = moves.map(([name, move]) =>
    el(
      "tr",
      rowHeading(name),
      trackCell(segment(place(0), place(move), move < 0 ? fall : rise)),
      el("td", move < 0 ? "−" : "+", size(Math.abs(move))),
    ),
  );
  return el("table", { ariaLabel: title }, rows);
}
