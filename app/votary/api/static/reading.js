// The controls that say how a file is read, for what the reader cannot settle alone.

import { el, fill } from "./dom.js";

// Each option's label, and the labels of its values.
const OPTIONS = {
  separator: ["Separator", { ",": "Comma", ";": "Semicolon", tab: "Tab", "|": "Bar", " ": "Space" }],
  header: ["First row", { true: "Names the columns", false: "Holds data" }],
  decimal: ["Decimal mark", { ".": "1,234.5 (decimal point)", ",": "1.234,5 (decimal comma)" }],
  day_first: ["Dates", { true: "The day comes first", false: "The month comes first" }],
  encoding: ["Encoding"],
  sheet: ["Sheet"],
};
const COLUMN_TYPES = { numeric: "Numbers", categorical: "Categories", ignore: "Leave out" };
const TASKS = { classification: "Predict a class", regression: "Predict a quantity" };

export const options = (labels) =>
  Object.entries(labels).map(([value, text]) => new Option(text, value));

const select = (labels) => el("select", options({ "": "Automatic", ...labels }));
const typed = () => el("input", { placeholder: "Automatic", spellcheck: false });

const controls = Object.fromEntries(
  Object.entries(OPTIONS).map(([option, [, values]]) => [option, values ? select(values) : typed()]),
);
controls.task = select(TASKS);

const columnTypes = new Map(); // By name, those that the user has set.
const columnList = el("fieldset.stack", { hidden: true });

export const taskField = el("label", "Task", controls.task);
export const readingPanel = el(
  "details",
  { id: "reading", hidden: true },
  el("summary", "How the file is read"),
  el(
    "div.stack",
    Object.entries(OPTIONS).map(([option, [label]]) => el("label", label, controls[option])),
    columnList,
  ),
);

export function resetReading() {
  for (const control of Object.values(controls)) control.value = "";
  columnTypes.clear();
  columnList.hidden = true;
  Object.assign(readingPanel, { hidden: false, open: false });
}

/** The controls as query parameters. */
export function readingQuery() {
  const query = Object.fromEntries(Object.keys(OPTIONS).map((name) => [name, controls[name].value]));
  for (const [column, type] of columnTypes) if (type) (query[type] ??= []).push(column);
  return query;
}

export const chosenTask = () => controls.task.value;
export const resetTask = () => (controls.task.value = "");

/** Gives each column a control for its type. */
export function listColumns(names) {
  const listed = [...columnList.elements].map((control) => control.name);
  columnList.hidden = false;
  if (JSON.stringify(names) !== JSON.stringify(listed)) {
    // Only now, since a new control would take the focus from the one in use.
    const field = (name) => {
      const onchange = ({ target }) => columnTypes.set(name, target.value);
      return el("label", name, Object.assign(select(COLUMN_TYPES), { name, onchange }));
    };
    fill(columnList, el("legend", "Column types"), names.map(field));
  }
  for (const control of columnList.elements) control.value = columnTypes.get(control.name) ?? "";
}

/** Forgets the columns' types if a change to this control may give the file other columns. */
export function forgetColumns(control) {
  const renaming = ["separator", "header", "encoding", "sheet"].map((name) => controls[name]);
  if (renaming.includes(control)) columnTypes.clear();
}

/** Buttons that settle a problem and call `retry`, or one that leads to the control that does. */
export function remedies({ option, choices = [] }, retry) {
  const button = (text, onclick) => el("button", { type: "button", onclick }, text);
  const settling = (text, settle) =>
    button(text, () => {
      settle();
      retry();
    });
  if (option in COLUMN_TYPES) {
    const type = COLUMN_TYPES[option].toLowerCase();
    const text = (name) => (option === "ignore" ? `Leave out ${name}` : `Read ${name} as ${type}`);
    return choices.map((name) => settling(text(name), () => columnTypes.set(name, option)));
  }
  const control = controls[option];
  if (!control) return [];
  const [label, values] = OPTIONS[option] ?? ["Task", TASKS];
  const reveal = () => {
    readingPanel.open = true;
    control.focus();
  };
  if (!choices.length) return [button(`Set the ${label.toLowerCase()}`, reveal)];
  return choices.map((value) => settling(values?.[value] ?? value, () => (control.value = value)));
}

// The server names an option as a query parameter, perhaps with the values to choose from.
const MENTION = /(?:([Gg])ive )?`([a-z_]+)(?:=[^`]*)?`(?: or `[^`]*`)*/gu;

/** The server's words, with the page's controls in the place of options. */
export function withControls(text) {
  return text.replace(MENTION, (mention, initial, option) => {
    const label = option === "task" ? "Task" : OPTIONS[option]?.[0];
    const verb = { G: "Use ", g: "use " }[initial] ?? "";
    if (label) return `${verb}the “${label}” control`;
    return option in COLUMN_TYPES ? `${verb}the column type “${COLUMN_TYPES[option]}”` : mention;
  });
}
