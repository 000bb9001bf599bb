import { STATES } from "../causes";
import { msOf } from "../format";
import { groupBy, maxOf } from "../lists";
import type { Span } from "../gen/underspan/v1/underspan_pb";

/** Row is a span in its trace. Times are milliseconds from the trace's start. */
export interface Row {
  span: Span;
  start: number;
  ms: number;
  depth: number;
  parent?: Row;
  children: Row[];
}

/** treeOf lists each span once, after its parent. A span whose parent is missing, or is its own descendant, is a root. */
export function treeOf(spans: Span[]) {
  // The trace begins when its first request arrived, so that a wait in a queue before the span is in view.
  const queued = spans[0]?.attributes?.["causal.queued_ms"];
  const lead = typeof queued === "number" && queued > 0 && Number.isFinite(queued * 1e6) ? BigInt(Math.round(queued * 1e6)) : 0n;
  const origin = (spans[0]?.startTimeUnixNano ?? 0n) - lead;
  const all = spans.map((span): Row => ({
    span,
    start: msOf(span.startTimeUnixNano - origin),
    ms: msOf(span.durationNano),
    depth: 0,
    children: [],
  }));
  const byId = new Map(all.map((row) => [row.span.spanId, row]));
  const below = groupBy(all, (row) => byId.get(row.span.parentSpanId));
  const rows = new Set<Row>();
  for (const root of [...(below.get(undefined) ?? []), ...all]) {
    for (const stack = rows.has(root) ? [] : [root]; ;) {
      const row = stack.pop();
      if (!row) break;
      rows.add(row);
      row.children = (below.get(row) ?? []).filter((child) => !rows.has(child));
      for (const child of row.children.toReversed()) stack.push(Object.assign(child, { parent: row, depth: row.depth + 1 }));
    }
  }
  return { origin, rows: [...rows], byId, length: maxOf(all, (row) => row.start + row.ms) || 1 };
}

export type Tree = ReturnType<typeof treeOf>;

/** lineOf lists a row's ancestors from the outermost, and then the row. */
export function lineOf(row: Row) {
  const line = [];
  for (let at: Row | undefined = row; at; at = at.parent) line.push(at);
  return line.reverse();
}

export function textOf(span: Span, key: string) {
  const value = span.attributes?.[key];
  return value === undefined ? "" : typeof value === "string" ? value : JSON.stringify(value);
}

/** statesOf lists the states in which a span spent time, and none if it came without them. */
export const statesOf = (span: Span) =>
  [...STATES.keys()].flatMap((state): [string, number][] => {
    const ms = span.attributes?.[`kernel.time.${state}_ms`];
    return typeof ms === "number" && ms > 0 ? [[state, ms]] : [];
  });
