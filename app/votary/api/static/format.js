// Numbers as people read them.

/** Never rounds a doubt to certainty. */
export function percent(share) {
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(share * 100).toFixed(Number.isInteger(share) ? 0 : 1)}%`;
}

/** Four significant digits, or every digit before the point. */
export function figure(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  const digits = size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en", digits);
}

/** To a thousandth or so of `scale`, and never past the units. */
export function rounded(value, scale) {
  const decimals = 3 - Math.floor(Math.log10(Math.abs(scale)));
  return decimals > 100 ? value : Number(value.toFixed(Math.max(decimals, 0)));
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
