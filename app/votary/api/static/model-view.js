// The view of one version of one model: its form, and everything that follows from the row.

import { clearAnswer, showAnswer } from "./answer.js";
import { address, latestOnly, pause, request } from "./api.js";
import { Boundary } from "./boundary.js";
import { showCurl } from "./curl.js";
import { byId, fill } from "./dom.js";
import { RowForm } from "./form.js";
import { counted } from "./format.js";
import { showOpinions } from "./opinions.js";
import { clearReasons, showReasons } from "./reasons.js";
import { linkReport } from "./report.js";
import { rowBody } from "./rows.js";

const TYPING_MS = 40;
const CATCHING_UP_MS = 500;
const ROWS_FOR_AN_INTERVAL = 20;

const combinerSelect = byId("combiner");
const coverageSelect = byId("coverage");
const run = latestOnly(byId("answer-error"), byId("results"));

export class ModelView {
  /**
   * `summaries` maps combiners to their sentences. `onStale` is called when an answer suggests
   * that the server no longer has this version. `earlier` is a view whose row should be kept.
   */
  constructor(model, summaries, onStale, earlier) {
    Object.assign(this, { model, summaries, onStale });
    this.form = new RowForm(model.columns, () => this.ask(), earlier?.form.cellsByName);
    this.boundary = Boundary.open(model, (cells) => {
      this.form.cells = cells;
      this.ask();
    });
    byId("reset").onclick = () => {
      this.form.reset();
      this.ask();
    };
    this.#describe();
    this.#offerOptions();
    this.#clearResults();
    this.ask();
  }

  ask() {
    const { model, form } = this;
    const combiner = combinerSelect.value;
    const coverage = coverageSelect.value;
    const query = { model: model.name, combiner, coverage, detail: ["members", "combiners"] };
    const body = rowBody(model.columns, form.cells);
    byId("combiner-summary").textContent = this.summaries.get(combiner);
    showCurl(address("predict", query), body);
    this.boundary?.mark(form.cells);

    run(async (signal) => {
      await pause(TYPING_MS, signal);
      let answer;
      try {
        answer = await request("predict", { query: { ...query, record: "false" }, body, signal });
      } catch (error) {
        if (!signal.aborted) this.#refuse(error);
        throw error;
      }
      if (!isFrom(model, answer)) {
        this.#clearResults();
        this.onStale();
        // A new view ends this wait. If none comes, one worker was only slow to follow the store.
        await pause(CATCHING_UP_MS, signal);
        return this.ask();
      }
      form.annotate(answer.warnings, "warning");
      showAnswer(answer, model.target, coverage);
      showOpinions(answer, model, (name) => {
        combinerSelect.value = name;
        this.ask();
      });
      showReasons(answer, body);
      this.boundary?.draw(combiner);
    });
  }

  #refuse(problem) {
    // The page sends one row, so the server's "Row 0" would only puzzle.
    if (problem.errors.length) {
      problem.message = problem.errors.map((e) => `${e.column ?? "Row"}: ${e.message}`).join("\n");
    }
    this.form.annotate(problem.errors, "error");
    this.#clearResults();
    if (problem.status === 404 || problem.status === 422) this.onStale();
  }

  #clearResults() {
    clearAnswer();
    clearReasons();
    fill(byId("members"));
    fill(byId("combiners"));
  }

  #describe() {
    const { name, version, target, members, rows } = this.model;
    byId("model-summary").textContent =
      `Version ${version} predicts ${target} with ${counted(members.length, "member")}, ` +
      `from ${counted(rows.training, "row")}.`;
    linkReport(name);
  }

  #offerOptions() {
    const { combiners, default_combiner: usual, classes, rows } = this.model;
    const option = (name) => new Option(name === usual ? `${name} (default)` : name, name);
    fill(combinerSelect, Object.keys(combiners).map(option));
    combinerSelect.value = usual;
    byId("coverage-field").hidden = Boolean(classes);
    coverageSelect.value = !classes && rows.validation >= ROWS_FOR_AN_INTERVAL ? "0.9" : "";
    combinerSelect.onchange = coverageSelect.onchange = () => this.ask();
  }
}

function isFrom(model, answer) {
  return (
    answer.version === model.version &&
    `${answer.classes ?? ""}` === `${model.classes ?? ""}` &&
    model.members.every((name) => Object.hasOwn(answer.members, name))
  );
}
