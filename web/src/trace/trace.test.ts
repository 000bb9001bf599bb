import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EdgeSchema, EventSchema, SpanSchema, VerdictSchema } from "../gen/underspan/v1/underspan_pb";
import { backgroundOf } from "./bar";
import { lanesOf } from "./lanes";
import { linksOf } from "./links";
import { lineOf, treeOf, type Row } from "./tree";

const MS = 1_000_000n;

const span = (spanId: string, parentSpanId = "", attributes = {}) =>
  create(SpanSchema, { spanId, parentSpanId, name: spanId, durationNano: 100n * MS, attributes });

const edge = (id: string, parentId: string, cause: string, weightMs: number, pid: number) =>
  create(EdgeSchema, { id, parentId, name: cause, cause, weightMs, task: { pid } });

const event = (start: number, ms: number, cause: string, more = {}) =>
  create(EventSchema, { kind: "wait", startTimeUnixNano: BigInt(start) * MS, durationNano: BigInt(ms) * MS, weightMs: ms, cause, ...more });

const rootOf = (...spans: ReturnType<typeof span>[]) => treeOf(spans).rows[0] as Row;

test("whatever the parents are, each span is listed once, after its parent", () => {
  let seed = 7;
  const id = () => String((seed = (seed * 48271) % 2147483647) % 24);
  for (let round = 0; round < 200; round++) {
    const spans = Array.from({ length: 20 }, () => span(id(), id()));
    const { rows } = treeOf(spans);
    expect(new Set(rows.map((row) => row.span))).toEqual(new Set(spans));
    expect(rows.every((row, i) => lineOf(row).length === row.depth + 1 && (!row.parent || rows.indexOf(row.parent) < i))).toBe(true);
  }
});

test("a queue before a span is in view, and does not colour its bar", () => {
  const row = rootOf(span("s", "", { "kernel.time.user_ms": 100, "causal.queued_ms": 300 }));
  expect(row.start).toBe(300);
  const run = event(0, 100, "cpu.user", { kind: "run" });
  expect(backgroundOf(row, [event(-300, 300, "net.accept_queue"), run])).toBe(backgroundOf(row, [run]));
});

test("a line of 20,000 spans has a small graph", () => {
  const root = rootOf(...Array.from({ length: 20_000 }, (_, i) => span(String(i), String(i - 1))));
  const { links } = linksOf([edge("e", "19999", "sleep", 90, 1)], root);
  expect(links.map((link) => link.kind)).toEqual(["Span", "Span, below 19997 more", "Span", "Kernel"]);
});

test("like waits are summed, and the root is the end of the verdict's chain", () => {
  const edges = [
    edge("a", "s", "disk.sync", 40, 1),
    edge("b", "s", "lock.file", 20, 1),
    edge("c", "s", "lock.file", 15, 1),
    edge("d", "b", "disk.sync", 19, 2),
    edge("e", "c", "disk.sync", 14, 2),
    edge("s", "e", "sleep", 1, 2),
  ];
  const { links, omitted } = linksOf(
    edges,
    rootOf(span("s")),
    create(VerdictSchema, { chain: ["lock.file", "disk.sync"], culprit: { pid: 3, name: "x" } }),
  );
  expect(links.filter((link) => link.critical).map((link) => [link.kind, link.ms])).toEqual([
    ["Span", 100],
    ["Kernel, 2 times", 35],
    ["Root cause, 2 times", 33],
    ["Culprit", undefined],
  ]);
  expect(omitted).toBe(1);
});

test("a bar claims an order only where events cover it", () => {
  const row = rootOf(span("s", "", { "kernel.time.user_ms": 30, "kernel.time.disk_ms": 70 }));
  expect(backgroundOf(row, [event(0, 70, "disk.io"), event(75, 25, "cpu.user")])).toBe(
    "linear-gradient(to right, var(--disk) 0.00% 70.00%, var(--unattributed) 70.00% 75.00%, var(--user) 75.00% 100.00%)",
  );
  expect(backgroundOf(row, [event(0, 70, "disk.io")])).toBe(
    "linear-gradient(to bottom, var(--user) 0.00% 30.00%, var(--disk) 30.00% 100.00%)",
  );
  expect(backgroundOf(rootOf(span("s")))).toBeUndefined();
});

test("a lock's holder wakes its waiter, and a preemptor does not", () => {
  const [waiter, holder] = [1, 2].map((pid) => ({ pid, tid: pid, name: `p${pid}` }));
  const wait = event(0, 10, "lock.file", { task: waiter, culprit: holder });
  const { lanes, wakes } = lanesOf(
    [event(0, 9, "disk.sync", { task: holder, depth: 1 }), wait, wait, event(10, 2, "cpu.contention", { task: waiter, culprit: holder })],
    0n,
  );
  expect(lanes.map((lane) => [lane.name, lane.slices.length])).toEqual([
    ["p1", 2],
    ["p2", 1],
  ]);
  expect(wakes).toEqual([{ from: 1, to: 0, at: 10, waited: 10 }]);
});
