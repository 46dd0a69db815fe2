// The measures that a model may be judged by.

const ACRONYMS = ["auc", "f1", "mae", "rmse"];
const RISING = ["auc", "average_precision", "balanced_accuracy", "f1"];

/** As within a sentence. */
export const measureName = (key) =>
  ACRONYMS.includes(key) ? key.toUpperCase() : key.replaceAll("_", " ");

export const measureTitle = (key) => measureName(key).replace(/^./, (first) => first.toUpperCase());

export const whichIsBetter = (key) => `${RISING.includes(key) ? "Higher" : "Lower"} is better`;
