// The measures that a model may be judged by.

const ACRONYMS = ["auc", "f1", "mae", "rmse"];
const SHARES = ["error", "precision", "recall", "flag_rate", "false_positive_rate"];
const NAMED = {
  actual_to_expected: "actual / expected",
  poisson_deviance: "Poisson deviance",
  tweedie_deviance: "Tweedie deviance",
};
const RISING = ["auc", "average_precision", "balanced_accuracy", "f1"];

/** As within a sentence. */
export const measureName = (key) =>
  NAMED[key] ?? (ACRONYMS.includes(key) ? key.toUpperCase() : key.replaceAll("_", " "));

export const measureTitle = (key) => measureName(key).replace(/^./, (first) => first.toUpperCase());

export const whichIsBetter = (key) => `${RISING.includes(key) ? "Higher" : "Lower"} is better`;

/** A measure's `{value, error}`, or false. Some rows allow no score: an AUC needs two classes. */
export const measured = (score, key) =>
  Number.isFinite(score?.[key]) && { value: score[key], error: score[`${key}_se`] ?? 0 };

/** A measure to three digits or as a percentage, with its standard error if the rows show a spread. */
export function withNoise(score, key) {
  if (!measured(score, key)) return "–";
  const [scale, unit] = SHARES.includes(key) ? [100, "%"] : [1, ""];
  const size = Math.abs(score[key]) || 1;
  const places = unit ? 1 : Math.min(Math.max(2 - Math.floor(Math.log10(size)), 0), 12);
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
  const write = (number) => (scale * number).toLocaleString("en", digits);
  const error = score[`${key}_se`];
  return `${write(score[key])}${unit}${error ? ` ±${write(error)}` : ""}`;
}
