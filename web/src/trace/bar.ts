import { stateColour, stateOf } from "../causes";
import { msOf } from "../format";
import { sum } from "../lists";
import type { Event } from "../gen/underspan/v1/underspan_pb";
import { statesOf, type Row } from "./tree";

/** A bar shows its states in order of time if the stored events cover this share of its span. */
const MIN_COVERAGE = 0.9;
/** A part with a smaller share of its bar is too thin to see. */
const MIN_VISIBLE_SHARE = 0.002;

function gradient(direction: string, parts: [string, number][]) {
  const whole = sum(parts, ([, ms]) => ms);
  let at = 0;
  const stops = parts.map(
    ([state, ms]) => `${stateColour(state)} ${((100 * at) / whole).toFixed(2)}% ${((100 * (at += ms)) / whole).toFixed(2)}%`,
  );
  return `linear-gradient(to ${direction}, ${stops.join(", ")})`;
}

/** backgroundOf colours a span's bar by state: left to right if the states' order is known, and otherwise in layers, which imply no order. */
export function backgroundOf({ span, ms }: Row, events: Event[] = []) {
  const states = statesOf(span);
  if (states.length === 0) return undefined;
  // A wait in a queue before the span is no part of its bar.
  const isInSpan = (e: Event) =>
    e.startTimeUnixNano + e.durationNano / 2n >= span.startTimeUnixNano || !span.attributes?.["causal.queued_ms"];
  const own = events.filter((e) => e.depth === 0 && (e.kind === "wait" || e.kind === "run") && isInSpan(e));
  if (sum(own, (e) => e.weightMs) < MIN_COVERAGE * ms) return gradient("bottom", states);
  const parts: [string, number][] = [];
  let at = 0;
  const reach = (state: string, end: number) => {
    const length = Math.min(end, ms) - at;
    if (length < MIN_VISIBLE_SHARE * ms) return;
    parts.push([state, length]);
    at += length;
  };
  let end = 0;
  for (const e of own) {
    // The causes of one run have the same start.
    end = Math.max(end, msOf(e.startTimeUnixNano - span.startTimeUnixNano));
    if (end - at > 2 * MIN_VISIBLE_SHARE * ms) reach("unattributed", end);
    reach(stateOf(e.cause), (end += e.weightMs));
  }
  reach("unattributed", ms);
  return gradient("right", parts);
}
