import { stateOf, type StateName } from "../causes";
import { msOf } from "../format";
import type { Event, Task } from "../gen/underspan/v1/underspan_pb";

/** Slice is an event in a lane. Times are milliseconds from the trace's start. */
export interface Slice {
  event: Event;
  start: number;
  end: number;
}

export interface Lane {
  name: string;
  note: string;
  /** The longest first, so that the short ones are drawn over them. */
  slices: Slice[];
}

/** The states in which the culprit wakes the waiter. In the others it only competes for a CPU, a disk or memory. */
const WOKEN = new Set<StateName>(["lock", "network", "pipe", "child"]);

const keyOf = (host: string, task?: Task) => `${host} ${task?.pid ?? 0} ${task?.tid ?? 0}`;

/** lanesOf gives each thread and device a lane, in order of their distance from the spans, and the wake-ups between lanes. */
export function lanesOf(events: Event[], origin: bigint) {
  const found = new Map<string, { first: Event; slices: Map<string, Slice> }>();
  const hosts = new Set(events.map((e) => e.host));
  for (const event of events) {
    if (event.kind === "sample") continue;
    const key = event.kind === "block" ? `${event.host} device ${event.detail}` : keyOf(event.host, event.task);
    const lane = found.get(key) ?? { first: event, slices: new Map<string, Slice>() };
    found.set(key, lane);
    if (event.depth < lane.first.depth) lane.first = event;
    // An event is stored once for each span that it lies in, and a run once for each of its causes.
    const same = `${event.kind} ${String(event.startTimeUnixNano)} ${String(event.durationNano)}`;
    const start = msOf(event.startTimeUnixNano - origin);
    if (event.weightMs > (lane.slices.get(same)?.event.weightMs ?? -1))
      lane.slices.set(same, { event, start, end: start + msOf(event.durationNano) });
  }
  const distance = ({ kind, depth }: Event) => (kind === "block" ? 1000 : depth);
  const ordered = [...found].sort(([, a], [, b]) => distance(a.first) - distance(b.first));
  const lanes = ordered.map(([, { first, slices }]): Lane => {
    const thread = first.task?.tid ? `thread ${first.task.tid}` : "parked, on no thread";
    const [name, note] = first.kind === "block" ? [first.detail, "block device"] : [first.task?.name || first.service, thread];
    return {
      name,
      note: hosts.size > 1 ? `${note} on ${first.host}` : note,
      slices: [...slices.values()].sort((a, b) => b.end - b.start - (a.end - a.start)),
    };
  });
  const index = new Map(ordered.map(([key], i) => [key, i]));
  const wakes = lanes.flatMap((lane, to) =>
    lane.slices.flatMap(({ event, start, end }) => {
      const from =
        event.kind === "wait" && event.culprit && WOKEN.has(stateOf(event.cause)) ? index.get(keyOf(event.host, event.culprit)) : undefined;
      return from === undefined || from === to ? [] : [{ from, to, at: end, waited: end - start }];
    }),
  );
  return { lanes, wakes };
}
