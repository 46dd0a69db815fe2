// Numbers as people read them.

const ROUNDING = 1e-12; // Six votes of a sixth each do not quite add up to one.

/** Never rounds a doubt to certainty. */
export function percent(share) {
  if (share > 1 - ROUNDING) return "100%";
  if (share > 0.999) return ">99.9%";
  if (share < ROUNDING) return "0%";
  if (share < 0.001) return "<0.1%";
  return `${(share * 100).toFixed(1)}%`;
}

/** Five significant digits, or every digit before the point. */
export function figure(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  const digits = size >= 10_000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 5 };
  return value.toLocaleString("en", digits);
}

/** To a thousandth or so of `scale`, and never past the units. */
export function rounded(value, scale) {
  const decimals = 3 - Math.floor(Math.log10(Math.abs(scale)));
  return decimals > 100 ? value : Number(value.toFixed(Math.max(decimals, 0)));
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

/** Seconds, rounded to a handy unit. */
export function duration(seconds) {
  const units = [["day", 86_400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  return counted(Math.round(seconds / length) || 1, unit);
}
