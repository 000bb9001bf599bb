import { useMemo, useState, type KeyboardEvent, type PointerEvent } from "react";
import { causeColour } from "../causes";
import { NO_BOX, type Box } from "../filter";
import { duration, moment } from "../format";
import { maxOf } from "../lists";
import { change } from "../route";
import { clamp, pointOf, useTip, useWidth } from "../ui/chart";
import { ranked, type Grid } from "./data";
import { About, BOTTOM, frameOf, LEFT, TimeAxis } from "./frame";

const TOP = 6;
const SHADES = 12;
const MOVES: Partial<Record<string, [number, number]>> = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

interface Place {
  column: number;
  row: number;
}

/** Heatmap puts the box that is dragged over it into the address. With onlyTime, a box selects a time and all durations. */
export function Heatmap({ grid, box, height = 176, onlyTime }: { grid: Grid; box?: Box; height?: number; onlyTime?: boolean }) {
  const [ref, width] = useWidth();
  const [tip, showTip] = useTip();
  const [draft, setDraft] = useState<[Place, Place]>();
  const { low, high, bounds, columns } = grid;
  const { plot, column, x } = frameOf(grid, width);
  const floor = height - BOTTOM;
  const rowHeight = (floor - TOP) / (high - low + 1);
  const y = (row: number) => clamp(floor - (row - low) * rowHeight, TOP, floor);
  const rowOf = (ms: number) => bounds.findLastIndex((bound) => bound <= ms);

  // Cells of one colour and shade are one path, as thousands of elements are slow to style.
  const cells = useMemo(() => {
    const fullest = maxOf(columns, (c) => maxOf(c.cells.values(), (cell) => cell.spans));
    const [across, down] = [Math.max(1, column - 1), Math.max(1, rowHeight - 1)];
    const paths = new Map<string, { fill: string; opacity: number; d: string }>();
    for (const [i, c] of columns.entries()) {
      for (const [row, cell] of c.cells) {
        const cause = ranked(cell.lost)[0]?.[0];
        const shade = Math.round((SHADES * Math.log(1 + cell.spans)) / Math.log(1 + fullest));
        const key = `${cause} ${shade}`;
        const path = paths.get(key) ?? {
          fill: cause ? causeColour(cause) : "var(--usual)",
          opacity: 0.55 + (0.45 * shade) / SHADES,
          d: "",
        };
        path.d += `M${LEFT + i * column + 0.5} ${floor - (row - low + 1) * rowHeight + 0.5}h${across}v${down}h${-across}z`;
        paths.set(key, path);
      }
    }
    return [...paths].map(([key, { fill, opacity, d }]) => (
      <path key={key} className="cells" d={d} fillOpacity={opacity} style={{ fill }} />
    ));
  }, [columns, column, floor, low, rowHeight]);

  const inside = (column: number, row: number): Place => ({ column: clamp(column, 0, columns.length - 1), row: clamp(row, low, high) });
  const placeOf = (event: PointerEvent) => {
    const point = pointOf(event);
    return inside(Math.floor((point.x - LEFT) / column), low + Math.floor((floor - point.y) / rowHeight));
  };
  const between = ([a, b]: [Place, Place]): Box => {
    const [bottom, top] = onlyTime ? [low, high] : [Math.min(a.row, b.row), Math.max(a.row, b.row)];
    return {
      at: grid.start + Math.min(a.column, b.column) * grid.step,
      until: grid.start + (Math.max(a.column, b.column) + 1) * grid.step,
      above: bottom > low ? bounds[bottom] : undefined,
      below: top < high ? bounds[top + 1] : undefined,
    };
  };
  const commit = () => {
    if (draft) change({ ...between(draft) }, true);
    setDraft(undefined);
  };
  const move = (event: PointerEvent) => {
    const place = placeOf(event);
    const cell = columns[place.column]?.cells.get(place.row);
    if (draft && event.buttons) setDraft([draft[0], place]);
    const title = `${moment(grid.start + place.column * grid.step)}, ${duration(bounds[place.row] ?? 0)} to ${duration(bounds[place.row + 1] ?? Infinity)}`;
    showTip(event, cell && !event.buttons && <About title={title} spot={cell} />);
  };
  const press = (event: KeyboardEvent) => {
    const by = MOVES[event.key];
    if (event.key === "Enter") commit();
    else if (event.key === "Escape") {
      setDraft(undefined);
      change(NO_BOX, true);
    } else if (by) {
      event.preventDefault();
      const to = draft ? inside(draft[1].column + by[0], draft[1].row + by[1]) : inside(columns.length, high);
      setDraft([event.shiftKey && draft ? draft[0] : to, to]);
    }
  };

  const shown = draft ? between(draft) : box;
  const across = (ms: number) => clamp(x(ms), LEFT, LEFT + plot);
  const top = y(shown?.below === undefined ? high + 1 : rowOf(shown.below));
  const every = [1, 2, 5, 10, 20].find((n) => n * rowHeight >= 24) ?? 30;
  return (
    <div ref={ref} className="chart">
      <svg
        className="heatmap"
        width={width}
        height={height}
        tabIndex={0}
        role="application"
        aria-label="Latency heat map. Arrow keys move, with Shift they stretch, and Enter selects."
        onKeyDown={press}
        onBlur={() => setDraft(undefined)}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setDraft([placeOf(event), placeOf(event)]);
        }}
        onPointerMove={move}
        onPointerUp={commit}
        onPointerLeave={() => showTip()}
      >
        {bounds.map(
          (bound, row) =>
            row >= low &&
            row <= high + 1 &&
            (row - 1) % every === 0 && (
              <g key={row} transform={`translate(${LEFT},${y(row)})`}>
                <line className="rule" x2={plot} />
                <text className="tick" x={-7} dy="0.32em" textAnchor="end">
                  {duration(bound)}
                </text>
              </g>
            ),
        )}
        {width > 0 && cells}
        {shown && (
          <rect
            className="selection"
            x={across(shown.at)}
            width={Math.max(0, across(shown.until ?? 9e12) - across(shown.at))}
            y={top}
            height={Math.max(0, y(rowOf(shown.above ?? 0)) - top)}
            rx={2}
          />
        )}
        <TimeAxis grid={grid} width={width} top={floor} />
      </svg>
      {tip}
    </div>
  );
}
