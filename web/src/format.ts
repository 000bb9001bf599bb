import type { Duration } from "@bufbuild/protobuf/wkt";

export const msOf = (nanos: bigint) => Number(nanos) / 1e6;
export const msOfDuration = (d: Duration) => Number(d.seconds) * 1e3 + d.nanos / 1e6;

const UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [1000, "s"],
  [1, "ms"],
  [0.001, "µs"],
] as const;

/** duration gives milliseconds in three digits. */
export function duration(ms: number) {
  if (ms === 0) return "0";
  const [size, unit] = UNITS.find(([size]) => Math.abs(ms) >= size * (size > 1000 ? 2 : 0.9995)) ?? [1e-6, "ns"];
  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}

export const signed = (ms: number) => (ms > 0 ? "+" : ms < 0 ? "−" : "") + duration(Math.abs(ms));
export const count = (n: number | bigint) => n.toLocaleString("en-US");
export const plural = (n: number | bigint, noun: string) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;

/** percent never rounds to none or to all. */
export function percent(share: number) {
  if (share > 0 && share < 0.01) return share < 0.0001 ? "<0.01%" : `${(100 * share).toFixed(2)}%`;
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

export const bytes = (n: number) => (n < 1 << 20 ? `${Math.ceil(n / 1024)} KiB` : `${(n / (1 << 20)).toFixed(1)} MiB`);

const clockFormat = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dayFormat = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });
const zoneFormat = new Intl.DateTimeFormat("en-GB", { timeZoneName: "short" });

export const clock = (ms: number) => clockFormat.format(ms);
export const day = (ms: number) => dayFormat.format(ms);
export const zone = (ms: number) => zoneFormat.formatToParts(ms).find((part) => part.type === "timeZoneName")?.value ?? "";
export const moment = (ms: number) => `${day(ms)}, ${clock(ms)}`;
export const period = (from: number, to: number) => `${moment(from)} to ${day(from) === day(to) ? clock(to) : moment(to)}`;

/** localInput is a time as an input of type datetime-local takes it. */
export const localInput = (ms: number) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
