import { graphlib, layout } from "@dagrejs/dagre";
import { useMemo } from "react";
import { causeColour } from "../causes";
import { plural } from "../format";
import { maxOf } from "../lists";
import { change } from "../route";
import { Card } from "../ui/Card";
import { clamp, useWidth } from "../ui/chart";
import { Empty } from "../ui/States";
import { weightOf, type Link, type linksOf } from "./links";
import type { Row } from "./tree";

const HEIGHT = 64;
const GAP = 62;

function place(links: Link[], room: number) {
  const rank = new Map<string | undefined, number>();
  for (const link of links) rank.set(link.id, (rank.get(link.parent) ?? 0) + 1);
  const width = Math.floor(clamp((room - 4 + GAP) / maxOf(rank.values(), Number) - GAP, 132, 220));
  const graph = new graphlib.Graph().setGraph({ rankdir: "LR", align: "UL", ranksep: GAP, nodesep: 12, marginx: 2, marginy: 2 });
  for (const link of links) {
    graph.setNode(link.id, { width, height: HEIGHT });
    if (link.parent) graph.setEdge(link.parent, link.id, { weight: link.critical ? 100 : 1 });
  }
  // A tree's edges never cross, so reordering is off, which keeps the path to the root cause at the top.
  layout(graph as Parameters<typeof layout>[0], { disableOptimalOrderHeuristic: true });
  const at = (id: string) => graph.node(id) as { x: number; y: number };
  const nodes = links.map((link) => ({ link, ...at(link.id), from: link.parent ? at(link.parent) : undefined }));
  return { nodes, width, right: maxOf(nodes, (n) => n.x) + width / 2 + 2, bottom: maxOf(nodes, (n) => n.y) + HEIGHT / 2 + 2 };
}

export function Graph({ links, omitted, partial, focus }: ReturnType<typeof linksOf> & { focus: Row }) {
  const [ref, room] = useWidth();

  const { nodes, width, right, bottom } = useMemo(() => place(links, room), [links, room]);
  const heaviest = maxOf(links, (link) => link.ms ?? 0);
  return (
    <Card
      title="Causal graph"
      hint={`each edge weighs the time that it cost${omitted > 0 ? `; ${plural(omitted, "lighter wait")} left out` : ""}${partial ? "; only a span's longest waits are stored" : ""}`}
    >
      <div ref={ref} className="graph">
        {links.length === 0 ? (
          <Empty title="No kernel waits are stored below this span">
            Only a full verdict has them. Choose a slower span, or its parent. If no verdict has any, see that <code>kernel_spans</code> is
            on in the causal processor.
          </Empty>
        ) : (
          <div style={{ width: right, height: bottom }}>
            <svg width={right} height={bottom} aria-hidden>
              {nodes.toReversed().map(({ link, x, y, from }) => {
                if (!from) return null;
                const [x0, x1] = [from.x + width / 2, x - width / 2];
                const thick = 1.5 + (7 * (link.ms ?? 0)) / heaviest;
                return (
                  <g
                    key={link.id}
                    className={link.critical ? "critical" : undefined}
                    style={{ color: link.cause && causeColour(link.cause) }}
                  >
                    <path d={`M${x0},${from.y} h6 V${y} H${x1 - 8}`} strokeWidth={thick} />
                    <polygon points={`${x1 - 9},${y - thick / 2 - 4} ${x1},${y} ${x1 - 9},${y + thick / 2 + 4}`} />
                    <text x={x1 - GAP / 2 + 3} y={y - 12} textAnchor="middle">
                      {weightOf(link)}
                    </text>
                  </g>
                );
              })}
            </svg>
            {nodes.map(({ link, x, y }) => {
              const Node = link.spanId ? "button" : "div";
              return (
                <Node
                  key={link.id}
                  className={`node ${link.cause ? "wait" : ""} ${link.kind.startsWith("Root cause") ? "root" : ""}`}
                  aria-current={link.spanId === focus.span.spanId || undefined}
                  title={[link.title, link.note, weightOf(link), link.evidence && `Evidence: ${link.evidence}`].filter(Boolean).join("\n")}
                  style={{ left: x - width / 2, top: y - HEIGHT / 2, width, height: HEIGHT, color: link.cause && causeColour(link.cause) }}
                  onClick={link.spanId ? () => change({ span: link.spanId }, true) : undefined}
                >
                  <small>{link.kind}</small>
                  <b className="cut">{link.title}</b>
                  <span className="cut">{link.note}</span>
                </Node>
              );
            })}
          </div>
        )}
      </div>
    </Card>
  );
}
