// The row's form: a field for each of a model's columns.

import { axisOf } from "./axes.js";
import { byId, el, fill } from "./dom.js";
import { rounded } from "./format.js";

const MAX_OPTIONS = 2000; // More categories than this are typed, not picked.

export class RowForm {
  /** `kept` maps column names to cells that should outlive a change of version. */
  constructor(columns, onChange, kept = new Map()) {
    this.fields = columns.map((column, index) => new Field(column, `cell-${index}`, onChange));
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
  constructor(column, id, onChange) {
    const hasRange = (column.low ?? null) !== null;
    this.name = column.name;
    this.typical = shown(column, column.typical);
    this.message = el("p", { id: `${id}-message` });
    this.input = inputFor(column);
    this.input.id = id;
    this.input.setAttribute("aria-describedby", `${id}-range ${id}-message`);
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
        onChange();
      };
    }
    const range = hasRange && `${shown(column, column.low)} to ${shown(column, column.high)}`;
    this.element = el(
      `div.field.${column.type}`,
      el(
        "div.field-heading",
        el("label", { htmlFor: id }, column.name),
        el("span.range", { id: `${id}-range` }, range),
      ),
      this.input,
      this.slider,
      this.message,
    );
  }

  get cell() {
    return this.input.value;
  }

  set cell(cell) {
    this.input.value = cell;
    if (this.input.selectedIndex === -1) this.input.value = this.typical; // No such category.
    this.#moveSlider();
  }

  annotate(text, kind) {
    Object.assign(this.message, { textContent: text, className: kind });
    this.input.ariaInvalid = `${text !== "" && kind === "error"}`;
  }

  #moveSlider() {
    const place = this.axis?.placeOf(this.cell);
    if (Number.isFinite(place)) this.slider.value = place;
  }
}

function inputFor({ type, categories }) {
  if (type === "text") return el("textarea", { placeholder: "blank", rows: 3 });
  if (type === "categorical" && categories.length <= MAX_OPTIONS) {
    return el("select", [...categories.map((c) => new Option(c, c)), new Option("(blank)", "")]);
  }
  return el("input", { placeholder: "blank", autocomplete: "off", spellcheck: false });
}

/** A value of the model's description as a cell, without a float's long tail. */
function shown({ type, low, high }, value) {
  if (type !== "numeric" || value === null) return value ?? "";
  return `${rounded(value, Math.min(Math.abs(value), high - low))}`;
}
