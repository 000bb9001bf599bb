// The parameters that the overview and comparisons share. Times and durations are milliseconds.
import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { SpanFilterSchema } from "./gen/underspan/v1/underspan_pb";
import type { Changes, Params } from "./route";

export const NAMES = {
  service: "Service",
  name: "Operation",
  host: "Host",
  cause: "Cause",
  culprit: "Culprit",
  event: "Business event",
  id: "Business id",
};

export const RANGES = new Map([
  ["5m", { label: "Last 5 minutes", ms: 300_000 }],
  ["15m", { label: "Last 15 minutes", ms: 900_000 }],
  ["1h", { label: "Last hour", ms: 3_600_000 }],
  ["6h", { label: "Last 6 hours", ms: 21_600_000 }],
  ["24h", { label: "Last 24 hours", ms: 86_400_000 }],
  ["7d", { label: "Last 7 days", ms: 604_800_000 }],
  ["all", { label: "Everything stored", ms: Infinity }],
]);

const TIMES = ["from", "to", "min", "max", "at", "until", "above", "below"];
const MAX_TIME_MS = 9e12;

/** badTime names a parameter that should be milliseconds, and is not. */
export const badTime = (params: Params) =>
  TIMES.find((key) => params[key] && !(Number(params[key]) >= 0 && Number(params[key]) <= MAX_TIME_MS)) ??
  (params.last && !RANGES.has(params.last) ? "last" : undefined);

export const numberOf = (text?: string | number) => (text === undefined || text === "" ? undefined : Number(text));

/** shared keeps the parameters that filter spans, which carry over from page to page. */
export const shared = (params: Params): Params =>
  Object.fromEntries(
    [...Object.keys(NAMES), "last", "from", "to", "min", "max"].flatMap((key) => (params[key] ? [[key, params[key]]] : [])),
  );

export const durationOf = (ms?: number) =>
  ms === undefined ? undefined : { seconds: BigInt(Math.floor(ms / 1000)), nanos: Math.min(999_999_999, Math.round((ms % 1000) * 1e6)) };

export function filterOf(params: Changes): MessageInitShape<typeof SpanFilterSchema> {
  const last = RANGES.get(String(params.last));
  const time = (ms?: number) => (ms === undefined ? undefined : timestampFromMs(Math.floor(ms)));
  const text = (key: keyof typeof NAMES) => String(params[key] ?? "");
  return {
    from: time(numberOf(params.from) ?? (last && Math.max(0, Date.now() - last.ms))),
    to: time(numberOf(params.to) ?? (last && last.ms < Infinity ? Date.now() : undefined)),
    minDuration: durationOf(numberOf(params.min)),
    maxDuration: durationOf(numberOf(params.max)),
    service: text("service"),
    name: text("name"),
    host: text("host"),
    rootCause: text("cause"),
    culprit: text("culprit"),
    businessEvent: text("event"),
    businessId: text("id"),
  };
}

/** Box is a part of the heat map. It has no bound on a side where it reaches the edge. */
export interface Box {
  at: number;
  until?: number;
  above?: number;
  below?: number;
}

export const NO_BOX = { at: undefined, until: undefined, above: undefined, below: undefined };

export const boxOf = (params: Params): Box | undefined =>
  params.at
    ? { at: Number(params.at), until: numberOf(params.until), above: numberOf(params.above), below: numberOf(params.below) }
    : undefined;

/** within narrows the parameters to a box. */
export const within = (params: Params, box: Box): Changes => ({
  ...shared(params),
  last: box.until === undefined ? params.last : undefined,
  from: box.at,
  to: box.until ?? params.to,
  min: box.above ?? params.min,
  max: box.below ?? params.max,
});
