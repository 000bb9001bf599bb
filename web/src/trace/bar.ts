import { stateColour, stateOf } from "../causes";
import { msOf } from "../format";
import { sum } from "../lists";
import type { Event } from "../gen/underspan/v1/underspan_pb";
import { statesOf, type Row } from "./tree";

/** A bar is in order of time if the stored events cover this much of its span. */
const COVERED = 0.9;
/** A lesser share of a bar would not show. */
const VISIBLE = 0.002;

function gradient(direction: string, parts: [string, number][]) {
  const whole = sum(parts, ([, ms]) => ms);
  let at = 0;
  const stops = parts.map(
    ([state, ms]) => `${stateColour(state)} ${((100 * at) / whole).toFixed(2)}% ${((100 * (at += ms)) / whole).toFixed(2)}%`,
  );
  return `linear-gradient(to ${direction}, ${stops.join(", ")})`;
}

/** backgroundOf colours a span's bar by state: along it where their order is known, and else in layers, which claim none. */
export function backgroundOf({ span, ms }: Row, events: Event[] = []) {
  const states = statesOf(span);
  if (states.length === 0) return undefined;
  const own = events.filter((e) => e.depth === 0 && (e.kind === "wait" || e.kind === "run"));
  if (sum(own, (e) => e.weightMs) < COVERED * ms) return gradient("bottom", states);
  const parts: [string, number][] = [];
  let at = 0;
  const reach = (state: string, end: number) => {
    const length = Math.min(end, ms) - at;
    if (length < VISIBLE * ms) return;
    parts.push([state, length]);
    at += length;
  };
  let end = 0;
  for (const e of own) {
    // The causes of one run have the same start.
    end = Math.max(end, msOf(e.startTimeUnixNano - span.startTimeUnixNano));
    if (end - at > 2 * VISIBLE * ms) reach("unattributed", end);
    reach(stateOf(e.cause), (end += e.weightMs));
  }
  reach("unattributed", ms);
  return gradient("right", parts);
}
