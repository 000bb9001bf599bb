import { hierarchy, partition, type HierarchyRectangularNode } from "d3-hierarchy";
import { useMemo, useState, type KeyboardEvent, type ReactNode } from "react";
import { plural } from "../format";
import { maxOf } from "../lists";
import { fit, useTip, useWidth } from "./chart";
import { merge, type Frame, type Stack } from "./stacks";

const ROW = 20;
const TRUNK = 0.98;
/** Of the frames above the one in focus, only the root and this many others are drawn. */
const MAX_ANCESTORS = 2;
const KERNEL = "_[k]";

type Placed = HierarchyRectangularNode<Frame>;

const nameOf = ({ name }: Frame) => (name.endsWith(KERNEL) ? `${name.slice(0, -KERNEL.length)} [kernel]` : name);

/** trunkOf passes over the outer frames that nearly every stack has, such as a server's own. */
function trunkOf(root: Placed) {
  let at = root;
  while (at.children?.[0]?.children && at.children[0].x1 - at.children[0].x0 > TRUNK) at = at.children[0];
  return at;
}

export function Flame({ stacks, colour, describe }: { stacks: Stack[]; colour: (f: Frame) => string; describe: (f: Frame) => string }) {
  const [ref, width] = useWidth();
  const [tip, showTip] = useTip();
  const root = useMemo(() => {
    const tree = hierarchy(merge(stacks), (f) => [...f.children.values()]).sum((f) => f.own);
    return partition<Frame>()(tree.sort((a, b) => (b.value ?? 0) - (a.value ?? 0)));
  }, [stacks]);
  const [chosen, choose] = useState<Placed>();
  const focus = chosen?.ancestors().at(-1) === root ? chosen : trunkOf(root);

  const picture = useMemo(() => {
    const x = (at: number) => (Math.max(0, Math.min(1, (at - focus.x0) / (focus.x1 - focus.x0))) || 0) * width;
    const folded = Math.max(0, focus.depth - 1 - MAX_ANCESTORS);
    const rowOf = (node: Placed) => Math.max(0, node.depth - folded);
    const above = focus.ancestors().filter((node) => node !== focus && (node === root || node.depth > folded));
    const shown = [...above, ...focus.descendants()].filter((node) => x(node.x1) - x(node.x0) >= 1);
    const frames: ReactNode[] = shown.map((node, i) => {
      const wide = x(node.x1) - x(node.x0);
      const about = (
        <>
          <b>{nameOf(node.data)}</b>
          {describe(node.data)}
        </>
      );
      return (
        <g
          key={i}
          transform={`translate(${x(node.x0)},${rowOf(node) * ROW})`}
          className={node === focus ? "focus" : undefined}
          onClick={() => choose(node)}
          onPointerMove={(event) => showTip(event, about)}
        >
          <rect width={Math.max(1, wide - 1)} height={ROW - 1} rx={2} style={{ fill: colour(node.data) }} />
          <text x={5} y={13.5}>
            {node === root && folded > 0 ? `all, and ${plural(folded, "outer frame")}` : fit(nameOf(node.data), wide - 8, 6.7)}
          </text>
        </g>
      );
    });
    return { frames, height: (maxOf(shown, rowOf) + 1) * ROW };
  }, [root, focus, width, colour, describe, showTip]);

  const walk = (event: KeyboardEvent) => {
    const siblings = focus.parent?.children ?? [];
    const beside = (by: number) => siblings[siblings.indexOf(focus) + by];
    const to = { ArrowDown: focus.children?.[0], ArrowUp: focus.parent, ArrowLeft: beside(-1), ArrowRight: beside(1), Escape: root }[
      event.key
    ];
    if (to) {
      event.preventDefault();
      choose(to);
    }
  };
  return (
    <>
      <div
        ref={ref}
        className="flame"
        tabIndex={0}
        role="application"
        aria-label="Flame graph. Arrow keys move between frames."
        onKeyDown={walk}
      >
        <svg width={width} height={picture.height} onPointerLeave={() => showTip()}>
          {picture.frames}
        </svg>
      </div>
      <p className="muted caption" aria-live="polite">
        <b>{nameOf(focus.data)}</b>: {describe(focus.data)}. Click a frame to zoom in, and the top one to zoom out.
      </p>
      {tip}
    </>
  );
}
