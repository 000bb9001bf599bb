import { duration } from "../format";
import type { Edge, Task } from "../gen/underspan/v1/underspan_pb";
import { lineOf, type Row, type Tree } from "./tree";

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

const MOST_WAITS = 12;
const LEAST_SHARE = 0.02;
/** A longer line of spans loses its middle. */
const MOST_SPANS = 5;

const who = (task?: Task) => [task?.name, task?.pid && `pid ${task.pid}`].filter(Boolean).join(", ");

/** linksOf gives the way from the business event, through a span, to the weightiest waits below it. */
export function linksOf(tree: Tree, edges: Edge[], focus: Row, rootCause?: string) {
  const byId = new Map(edges.map((edge) => [edge.id, edge]));
  const inside = new Set([focus]);
  for (const row of inside) for (const child of row.children) inside.add(child);
  const paths = edges.flatMap((edge) => {
    const waits = [edge];
    for (let up = byId.get(edge.parentId); up && waits.length < 64; up = byId.get(up.parentId)) waits.unshift(up);
    const row = tree.byId.get(waits[0]?.parentId ?? "");
    return row && inside.has(row) ? [{ edge, waits, row }] : [];
  });
  paths.sort((a, b) => b.edge.weightMs - a.edge.weightMs);
  const rooted = paths.filter(({ edge }) => edge.critical && edge.cause === rootCause);
  // A chain may pass through its root cause on the way there.
  const root = rooted.find(({ edge }) => !rooted.slice(0, 50).some((other) => other.edge !== edge && other.waits.includes(edge)));
  const shown = paths.filter(({ edge }) => edge.weightMs >= LEAST_SHARE * focus.ms).slice(0, MOST_WAITS);

  const links = new Map<string, Link>();
  for (const path of root ? [root, ...shown] : shown) {
    let parent: string | undefined;
    const add = (link: Link) => {
      if (!links.has(link.id)) links.set(link.id, { ...link, parent, critical: path === root });
      parent = link.id;
    };
    const line = lineOf(path.row);
    const business = line.find((row) => row.span.business)?.span.business;
    if (business) add({ id: "event", kind: "Business event", title: `${business.event} ${business.id}`, note: business.description });
    let skipped = 0;
    for (const [i, row] of line.entries()) {
      if (line.length > MOST_SPANS && i > 0 && i < line.length - 2 && row !== focus) {
        skipped++;
        continue;
      }
      const { spanId, name, service, business } = row.span;
      const kind = skipped > 0 ? `Span, below ${skipped} more` : "Span";
      add({
        id: `span ${spanId}`,
        spanId,
        kind,
        title: name,
        note: i > 0 && business && !business.inherited ? `${business.event} ${business.id}` : service,
        ms: row.ms,
      });
      skipped = 0;
    }
    for (const edge of path.waits) {
      const { cause, evidence, weightMs: ms } = edge;
      add({
        id: `wait ${edge.id}`,
        kind: edge === root?.edge ? "Root cause" : "Kernel",
        title: edge.name,
        note: who(edge.task),
        ms,
        cause,
        evidence,
      });
    }
    if (path === root && path.edge.culprit) {
      add({ id: "culprit", kind: "Culprit", title: path.edge.culprit.name || "A task", note: who(path.edge.culprit) });
    }
  }
  return { links: [...links.values()], omitted: paths.filter(({ edge }) => !links.has(`wait ${edge.id}`)).length };
}

export const weightOf = (link: Link) => (link.ms === undefined ? "" : duration(link.ms));
