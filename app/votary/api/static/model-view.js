// The view of one version of one model: its form, and everything that follows from the row.

import { showAbout } from "./about.js";
import { clearAnswer, showAnswer } from "./answer.js";
import { address, latestOnly, modelPath, pause, request } from "./api.js";
import { bind, passOver, recallRow, rememberRow } from "./bookmark.js";
import { Boundary } from "./boundary.js";
import { showCurl } from "./curl.js";
import { byId, fill } from "./dom.js";
import { RowForm } from "./form.js";
import { counted } from "./format.js";
import { showOpinions } from "./opinions.js";
import { clearReasons, offerClasses, showReasons } from "./reasons.js";
import { linkReport } from "./report.js";
import { rowBody } from "./rows.js";

const TYPING_MS = 40;
const CATCHING_UP_MS = 500;
const ROWS_FOR_AN_INTERVAL = 20;

const combinerSelect = byId("combiner");
const coverageSelect = byId("coverage");
const run = latestOnly(byId("answer-error"), byId("answer"), { retries: true });

export class ModelView {
  /**
   * `onStale` is called when an answer suggests that the server no longer has this version.
   * `earlier` is a view whose row should be kept.
   */
  constructor(model, onStale, earlier) {
    Object.assign(this, { model, onStale });
    this.form = new RowForm(model, () => this.ask(), earlier?.form.cellsByName ?? linkedRow(model));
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
    const coverage = model.classes ? "" : coverageSelect.value;
    const query = { model: model.name, combiner, coverage, detail: ["members", "combiners"] };
    const body = rowBody(model.columns, form.cells);
    byId("combiner-summary").textContent = model.combiners[combiner].description;
    if (combiner !== this.described) showAbout(model, combiner);
    this.described = combiner;
    rememberRow(form.changedCells);
    showCurl(address("predict", query), body);
    this.boundary?.mark(form.cells);

    run(async (signal) => {
      await pause(TYPING_MS, signal);
      let answer, places;
      try {
        answer = await predict(model, { ...query, record: "false" }, body, signal);
        places = isFrom(model, answer) && (await placeCells(model, body, signal));
      } catch (error) {
        if (!signal.aborted) this.#refuse(error);
        throw error;
      }
      if (!places) {
        this.#clearResults();
        this.onStale();
        // A new view ends this wait. If none comes, one worker was only slow to follow the store.
        await pause(CATCHING_UP_MS, signal);
        return this.ask();
      }
      form.places = places;
      this.boundary?.mark(form.cells, places);
      const warnings = form.withStrays(answer.warnings);
      form.annotate(warnings, "warning");
      showAnswer({ ...answer, warnings }, model, coverage);
      showOpinions(answer, model, (name) => {
        combinerSelect.value = name;
        combinerSelect.onchange();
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
      (rows.training ? `from ${counted(rows.training, "row")}.` : "fitted elsewhere.");
    linkReport(name);
  }

  #offerOptions() {
    const { combiners, default_combiner: usual, classes, rows } = this.model;
    const option = (name) => new Option(name === usual ? `${name} (default)` : name, name);
    fill(combinerSelect, Object.keys(combiners).map(option));
    bind(combinerSelect, "combiner", usual, () => this.ask());
    byId("coverage-field").hidden = Boolean(classes);
    const coverage = !classes && rows.validation >= ROWS_FOR_AN_INTERVAL ? "0.9" : "";
    bind(coverageSelect, "coverage", coverage, () => this.ask());
    offerClasses(this.model, () => this.ask());
  }
}

function linkedRow({ columns }) {
  const cells = recallRow();
  for (const [name, cell] of cells) {
    if (!columns.some((column) => column.name === name)) passOver(name, cell);
  }
  return cells;
}

async function placeCells({ name, version }, body, signal) {
  const path = `playground/${modelPath(name)}/places`;
  const { places } = await request(path, { query: { version }, body, signal });
  return places;
}

function isFrom(model, answer) {
  return (
    answer.version === model.version &&
    `${answer.classes ?? ""}` === `${model.classes ?? ""}` &&
    model.members.every((name) => Object.hasOwn(answer.members, name))
  );
}

/** The page shows the current version, so a row that a canary has answered is sent again. */
async function predict(model, query, body, signal) {
  const answer = await request("predict", { query, body, signal });
  if (answer.version === model.version) return answer;
  const { version } = await request(modelPath(model.name), { signal });
  if (version !== model.version) return answer;
  return request("predict", { query: { ...query, version }, body, signal });
}
