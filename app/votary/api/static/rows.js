// The body of a request, from cells of text. It is written by hand because JavaScript's numbers
// round long integers and its objects reorder keys such as "2024".

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

/** What is not plainly a number goes as text, for the server to read or to refuse. */
function literal(column, cell) {
  const text = cell.trim();
  if (!text) return "null";
  const isNumber = JSON_NUMBER.test(text) && Number.isFinite(Number(text));
  if (column.type !== "numeric" || !isNumber) return JSON.stringify(cell);
  if (column.percent) return `"${text}%"`; // A bare 0.45 could be a share.
  return column.duration && /^[\d.]+$/.test(text) ? `"${text}s"` : text; // The form says seconds.
}

/** One row as an object, which is easy to read and to edit. */
export function rowBody(columns, cells) {
  const pairs = columns.map((c, index) => `${JSON.stringify(c.name)}: ${literal(c, cells[index])}`);
  return `{"instances": [{${pairs.join(", ")}}]}`;
}

/** Many rows as arrays, which are short. */
export function rowsBody(columns, rows) {
  const arrays = rows.map((cells) => `[${columns.map((c, index) => literal(c, cells[index]))}]`);
  return `{"instances":[${arrays}]}`;
}
