// Elements and numbers. Whatever the run says is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Reuses the children that are there, because this runs for every frame.
export function childrenOf(parent, count, make) {
  if (parent.children.length !== count) parent.replaceChildren(...Array.from({ length: count }, make));
  return [...parent.children];
}

function formatter(options) {
  const format = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (value) => (Number.isFinite(value) ? format.format(value).replace("-", "−") : "–");
}

export const whole = formatter({ maximumFractionDigits: 0 });
export const short = formatter({ maximumFractionDigits: 2 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 4 });
export const percent = formatter({ style: "percent" });
const decimals = [3, 2, 1].map((digits) => formatter({ minimumFractionDigits: digits, maximumFractionDigits: digits }));

// About four digits, whatever the size.
export function precise(value) {
  return (decimals[Math.max(0, Math.floor(Math.log10(Math.abs(value))))] ?? compact)(value);
}
