import { duration } from "../format";
import { groupBy, sum } from "../lists";
import type { Edge, Task, Verdict } from "../gen/underspan/v1/underspan_pb";
import { lineOf, type Row } from "./tree";

/** Link is a node of the causal graph, with the edge that leads to it. */
export interface Link {
  id: string;
  parent?: string;
  kind: string;
  title: string;
  note: string;
  ms?: number;
  evidence?: string;
  cause?: string;
  spanId?: string;
  /** Set along the way to the root cause. */
  critical?: boolean;
}

/** Wait sums the edges that have one name and one process, below one span or wait. */
interface Wait {
  id: string;
  edge: Edge;
  ms: number;
  count: number;
  row: Row;
  above: Wait[];
}

const MAX_WAITS = 12;
const MIN_SHARE = 0.02;
/** Of a longer line of nested spans, the middle is left out. */
const MAX_SPANS = 5;

const pidOf = (task?: Task) => (task?.pid ? `pid ${task.pid}` : "");

/** waitsOf lists the waits below a span, the longest first. */
function waitsOf(edges: Edge[], focus: Row) {
  const below = groupBy(edges, (edge) => edge.parentId);
  const waits = new Map<string, Wait>();
  const rows = new Set([focus]);
  const visit = (parentId: string, row: Row, above: Wait[]) => {
    const children = below.get(parentId) ?? [];
    below.delete(parentId); // forged ids may make a cycle
    for (const edge of children) {
      const id = `${above.at(-1)?.id ?? row.span.spanId} ${edge.name} ${pidOf(edge.task)}`;
      const wait = waits.get(id) ?? { id, edge, ms: 0, count: 0, row, above };
      waits.set(id, Object.assign(wait, { ms: wait.ms + edge.weightMs, count: wait.count + 1 }));
      if (above.length < 32) visit(edge.id, row, [...above, wait]);
    }
  };
  for (const row of rows) {
    visit(row.span.spanId, row, []);
    for (const child of row.children) rows.add(child);
  }
  return [...waits.values()].sort((a, b) => b.ms - a.ms);
}

/** linksOf gives the path from the business event, through a span, to the longest waits below it. */
export function linksOf(edges: Edge[], focus: Row, verdict?: Verdict) {
  const waits = waitsOf(edges, focus);
  // The waits of a chain across nodes lie below the last node's span, so they match only the end of the chain.
  const endsChain = ({ edge, above }: Wait) => {
    const causes = [...above.map((wait) => wait.edge.cause), edge.cause];
    return verdict?.chain.slice(-causes.length).join() === causes.join();
  };
  const rooted = waits.filter(endsChain);
  const root = rooted.find((wait) => wait.above.length + 1 === verdict?.chain.length) ?? rooted[0];
  const shown = waits.filter((wait) => wait.ms >= MIN_SHARE * focus.ms).slice(0, MAX_WAITS);

  const links = new Map<string, Link>();
  for (const last of root ? [root, ...shown] : shown) {
    let parent: string | undefined;
    const add = (link: Link) => {
      if (!links.has(link.id)) links.set(link.id, { ...link, parent, critical: last === root });
      parent = link.id;
    };
    const line = lineOf(last.row);
    const outermost = lineOf(focus).find((row) => row.span.business)?.span.business;
    if (outermost) {
      const title = `${outermost.event} ${outermost.id}`.trim();
      add({ id: "event", kind: "Business event", title, note: outermost.description === title ? "" : outermost.description });
    }
    let skipped = 0;
    for (const [i, row] of line.entries()) {
      if (line.length > MAX_SPANS && i > 0 && i < line.length - 2 && row !== focus) {
        skipped++;
        continue;
      }
      const { spanId, name, service, business } = row.span;
      const note = business && business !== outermost && !business.inherited ? `${business.event} ${business.id}` : service;
      add({ id: `span ${spanId}`, spanId, kind: skipped > 0 ? `Span, below ${skipped} more` : "Span", title: name, note, ms: row.ms });
      skipped = 0;
    }
    for (const wait of [...last.above, last]) {
      const { name, task, cause, evidence } = wait.edge;
      const kind = (wait === root ? "Root cause" : "Kernel") + (wait.count > 1 ? `, ${wait.count} times` : "");
      add({ id: wait.id, kind, title: name, note: [task?.name, pidOf(task)].filter(Boolean).join(", "), ms: wait.ms, cause, evidence });
    }
    // A culprit that only competed for a resource has no wait of its own.
    const culprit = verdict?.culprit;
    if (last === root && culprit && culprit.pid !== root.edge.task?.pid) {
      add({ id: "culprit", kind: "Culprit", title: culprit.name || "A task", note: pidOf(culprit) });
    }
  }
  const partial = sum(rooted, (wait) => wait.ms) < 0.8 * (verdict?.impactMs ?? 0);
  return {
    links: [...links.values()],
    partial,
    rootPid: root?.edge.task?.pid,
    omitted: waits.filter((wait) => !links.has(wait.id)).length,
  };
}

export const weightOf = (link: Link) => (link.ms === undefined ? "" : duration(link.ms));
