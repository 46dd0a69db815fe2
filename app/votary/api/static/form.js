// The row's form: a field for each of a model's columns.

import { axisOf } from "./axes.js";
import { byId, el, fill, wrappable } from "./dom.js";
import { rounded } from "./format.js";

const ROUNDING = 0.001; // Of a range: a slider's end may lie this far outside it.

export class RowForm {
  /** `kept` maps column names to the cells to start from, in place of typical ones. */
  constructor(model, onChange, kept) {
    this.fields = model.columns.map(
      (column, index) => new Field(column, `cell-${index}`, constraint(model, column), onChange),
    );
    for (const field of this.fields) field.cell = kept.get(field.name) ?? field.typical;
    fill(byId("fields"), this.fields.map((field) => field.element));
  }

  get cells() {
    return this.fields.map((field) => field.cell);
  }

  set cells(cells) {
    this.fields.forEach((field, index) => (field.cell = cells[index]));
  }

  get cellsByName() {
    return new Map(this.fields.map((field) => [field.name, field.cell]));
  }

  get changedCells() {
    const changed = this.fields.filter((field) => field.cell !== field.typical);
    return new Map(changed.map((field) => [field.name, field.cell]));
  }

  /** Takes the server's word for where each cell lies in its training range, from 0 to 1. */
  set places(places) {
    this.fields.forEach((field, index) => field.moveTo(places[index]));
  }

  /** Adds to the server's notices, which let a value pass unless it is far out of range. */
  withStrays(notices) {
    const noticed = new Set(notices.map((notice) => notice.column));
    const strays = this.fields.filter((field) => field.isOutOfRange && !noticed.has(field.name));
    const message = (range) => `Outside the training range, ${range}.`;
    return [...notices, ...strays.map((f) => ({ column: f.name, message: message(f.range) }))];
  }

  reset() {
    this.cells = this.fields.map((field) => field.typical);
  }

  /** Shows each notice under its column's field. `kind` is "warning" or "error". */
  annotate(notices, kind) {
    for (const field of this.fields) {
      const own = notices.filter((notice) => notice.column === field.name);
      field.annotate(own.map((notice) => notice.message).join(" "), kind);
    }
  }
}

class Field {
  constructor(column, id, note, onChange) {
    const hasRange = (column.low ?? null) !== null;
    this.name = column.name;
    this.typical = column.type === "text" ? "" : shown(column, column.typical); // No text is typical.
    this.message = el("p", { id: `${id}-message` });
    this.input = inputFor(column);
    this.input.id = id;
    this.input.setAttribute("aria-describedby", `${id}-range ${id}-note ${id}-message`);
    this.input.oninput = () => {
      this.#moveSlider();
      onChange();
    };
    if (hasRange) {
      this.axis = axisOf(column);
      // A shortcut for pointers. The keyboard has the field itself.
      this.slider = el("input", { type: "range", max: 1, step: "any", tabIndex: -1 });
      this.slider.ariaHidden = "true";
      this.slider.oninput = () => {
        this.input.value = this.axis.cellAt(this.slider.valueAsNumber);
        this.#moveSlider(); // To the nearest step.
        onChange();
      };
    }
    this.range = hasRange && rangeOf(column);
    this.element = el(
      `div.field.${column.type}`,
      el(
        "div.field-heading",
        el("label", { htmlFor: id }, wrappable(column.name)),
        el("span.range", { id: `${id}-range` }, this.range),
      ),
      this.input,
      this.slider,
      column.rare_categories ? suggestionsFor(this.input, column.categories) : null,
      el("p.note", { id: `${id}-note` }, note),
      this.message,
    );
  }

  get cell() {
    return this.input.value;
  }

  set cell(cell) {
    this.input.value = cell;
    // A link may give a category that is not listed. The server says what it makes of that.
    if (this.input.selectedIndex === -1) this.input.add(new Option(cell, cell, false, true));
    this.#moveSlider();
  }

  get isOutOfRange() {
    return this.place < -ROUNDING || this.place > 1 + ROUNDING;
  }

  moveTo(place) {
    this.place = place;
    if (this.slider && Number.isFinite(place)) this.slider.value = place;
  }

  annotate(text, kind) {
    Object.assign(this.message, { textContent: text, className: kind });
    this.input.ariaInvalid = `${text !== "" && kind === "error"}`;
  }

  #moveSlider() {
    this.moveTo(this.axis?.placeOf(this.cell));
  }
}

function inputFor({ type, categories, rare_categories: rare }) {
  if (type === "text") return el("textarea", { placeholder: "Type or paste a text", rows: 3 });
  if (type === "categorical" && !rare) { // Rare categories are not listed, so they are typed.
    return el("select", [...categories.map((c) => new Option(c, c)), new Option("(blank)", "")]);
  }
  return el("input", { placeholder: "blank", autocomplete: "off", spellcheck: false });
}

function suggestionsFor(input, categories) {
  const id = `${input.id}-suggestions`;
  input.setAttribute("list", id);
  return el("datalist", { id }, categories.map((category) => new Option(category)));
}

function rangeOf(column) {
  const unit = column.duration ? "seconds" : column.percent ? "%" : (column.suffix ?? "");
  return `${shown(column, column.low)} to ${shown(column, column.high)} ${unit}`.trim();
}

function constraint(model, { name }) {
  const { increasing, decreasing, exposure, target, positive_class: positive } = model;
  if (name === exposure) return `The predicted ${target} is in proportion to this.`;
  const way = (increasing.includes(name) && "lowers") || (decreasing.includes(name) && "raises");
  return way && `More never ${way} ${positive === null ? target : `the chance of ${positive}`}.`;
}

/** A value of the model's description as a cell, without a float's long tail. */
function shown({ type, low, high, whole }, value) {
  if (type !== "numeric" || value === null) return value ?? "";
  if (whole && !Number.isInteger(+value)) return `${Math.round(value)}`; // A median may be a half.
  return `${rounded(value, Math.min(Math.abs(value), high - low))}`;
}
