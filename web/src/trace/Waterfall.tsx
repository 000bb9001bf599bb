import { useVirtualizer } from "@tanstack/react-virtual";
import { scaleLinear } from "@visx/scale";
import { ChevronDown, ChevronRight } from "lucide-react";
import { memo, useCallback, useEffect, useMemo, useRef, useState, type KeyboardEvent } from "react";
import { STATES } from "../causes";
import { duration, plural } from "../format";
import type { Event } from "../gen/underspan/v1/underspan_pb";
import { change } from "../route";
import { Card } from "../ui/Card";
import { State } from "../ui/Marks";
import { backgroundOf } from "./bar";
import { statesOf, type Row, type Tree } from "./tree";

const HEIGHT = 30;
const MAX_INDENT = 12;

const select = (row: Row) => change({ span: row.span.spanId }, true);

export function Waterfall({ tree, events, focus }: { tree: Tree; events: Map<string, Event[]>; focus: Row }) {
  const [folded, setFolded] = useState(new Set<Row>());
  const rows = useMemo(() => {
    let under = Infinity;
    return tree.rows.filter((row) => {
      if (row.depth > under) return false;
      under = folded.has(row) ? row.depth : Infinity;
      return true;
    });
  }, [tree, folded]);
  const states = useMemo(() => new Set(tree.rows.flatMap((row) => statesOf(row.span).map(([state]) => state))), [tree]);
  const flip = useCallback((row: Row) => setFolded((was) => new Set(was.has(row) ? [...was].filter((r) => r !== row) : [...was, row])), []);

  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({ count: rows.length, getScrollElement: () => scroller.current, estimateSize: () => HEIGHT, overscan: 8 });
  const index = useMemo(() => rows.indexOf(focus), [rows, focus]);
  useEffect(() => {
    if (index >= 0) list.scrollToIndex(index);
  }, [list, index]);

  const press = (event: KeyboardEvent) => {
    const to = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: rows.length - 1 }[event.key];
    const row = to === undefined ? undefined : rows[to];
    if (row) select(row);
    else if (event.key === (folded.has(focus) ? "ArrowRight" : "ArrowLeft")) flip(focus);
    else return;
    event.preventDefault();
  };
  const ticks = scaleLinear({ domain: [0, tree.length] }).ticks(5);
  return (
    <Card title="Waterfall" hint={`${plural(tree.rows.length, "stored span")}, coloured by kernel state`} className="waterfall">
      <div className="ruler" aria-hidden>
        <div>
          {ticks.map(
            (ms) =>
              ms < 0.93 * tree.length && (
                <span key={ms} style={{ left: `${(100 * ms) / tree.length}%` }}>
                  {duration(ms)}
                </span>
              ),
          )}
        </div>
      </div>
      <div
        ref={scroller}
        className="rows"
        role="tree"
        aria-label="Spans"
        aria-activedescendant={`span-${focus.span.spanId}`}
        tabIndex={0}
        onKeyDown={press}
      >
        <div style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start }) => {
            const row = rows[index];
            return (
              row && (
                <Line
                  key={index}
                  row={row}
                  top={start}
                  length={tree.length}
                  events={events.get(row.span.spanId)}
                  chosen={row === focus}
                  folded={folded.has(row)}
                  flip={flip}
                />
              )
            );
          })}
        </div>
      </div>
      <div className="legend">
        {[...STATES.keys()].map((state) => states.has(state) && <State key={state} state={state} />)}
        <span className="muted">Layers give shares, where the order is not stored. An outline has no states.</span>
      </div>
    </Card>
  );
}

const Line = memo(function Line(props: {
  row: Row;
  top: number;
  length: number;
  events?: Event[];
  chosen: boolean;
  folded: boolean;
  flip: (row: Row) => void;
}) {
  const { row, length, folded } = props;
  const background = backgroundOf(row, props.events);
  return (
    <div
      id={`span-${row.span.spanId}`}
      role="treeitem"
      aria-level={row.depth + 1}
      aria-selected={props.chosen}
      aria-expanded={row.children.length > 0 ? !folded : undefined}
      style={{ transform: `translateY(${props.top}px)` }}
      onClick={() => select(row)}
    >
      <span
        className="label"
        style={{ paddingLeft: 14 * Math.min(row.depth, MAX_INDENT) }}
        title={`${row.span.name} in ${row.span.service}`}
      >
        <span className="fold" onClick={() => props.flip(row)}>
          {row.children.length > 0 && (folded ? <ChevronRight size={14} /> : <ChevronDown size={14} />)}
        </span>
        <span className="cut">
          {row.span.name} {row.span.service !== row.parent?.span.service && <span className="muted">{row.span.service}</span>}
        </span>
        {row.span.failed && <span className="tag">failed</span>}
      </span>
      <span className="number">{duration(row.ms)}</span>
      <span className="track">
        <i
          className={background ? undefined : "outline"}
          style={{ left: `${(100 * row.start) / length}%`, width: `${(100 * row.ms) / length}%`, background }}
        />
      </span>
    </div>
  );
});
