// Numbers and times, as people read them.

const LOCALE = "en-US";
const relative = new Intl.RelativeTimeFormat(LOCALE, { numeric: "auto" });
const UNITS = [["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000]];

export const count = (number) => number.toLocaleString(LOCALE);
export const compact = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumFractionDigits: 1 }).format;
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

const CLOCK = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
const [thisYear, otherYear] = [CLOCK, { ...CLOCK, year: "numeric" }].map((o) => new Intl.DateTimeFormat(undefined, o));
export const moment = (time) =>
  (new Date(time).getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(time);

/** A price that is not known is never shown as nothing. */
export function dollars(cost) {
  if (cost == null) return "unknown";
  const digits = cost && cost < 0.1 ? 4 : 2;
  return `$${cost.toLocaleString(LOCALE, { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export const tokensOf = (spend) => spend.input + spend.output + spend.cacheRead + spend.cacheWrite;

/** Several `Spend`s as one. */
export function sumOf(spends) {
  const names = ["requests", "input", "output", "cacheRead", "cacheWrite", "knownCost", "unpriced", "estimated"];
  return Object.fromEntries(names.map((name) => [name, spends.reduce((sum, one) => sum + (one[name] ?? 0), 0)]));
}

/** The cost of a `Spend`, in the words of `dexter usage`. A tilde marks an estimate. */
export function spent({ requests, knownCost, unpriced, estimated }) {
  const known = `${estimated ? "~" : ""}${dollars(knownCost)}`;
  return !unpriced ? known : unpriced === requests ? "price unknown" : `${known} + unknown`;
}

/** From epoch milliseconds. */
export function ago(time) {
  const gap = Date.now() - time;
  const [unit, size] = UNITS.find(([, size]) => gap >= size) ?? [];
  return unit ? relative.format(-Math.floor(gap / size), unit) : "just now";
}

export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  if (minutes) return `${minutes} min ${seconds % 60} s`;
  return seconds ? `${seconds} s` : "under 1 s";
}
