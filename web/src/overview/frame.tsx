// What the two charts over time share, so that their columns line up.
import { AxisBottom } from "@visx/axis";
import { scaleTime } from "@visx/scale";
import { clock, day, duration, plural } from "../format";
import { AXIS } from "../ui/chart";
import { Cause } from "../ui/Marks";
import { ranked, type Grid, type Spot } from "./data";

export const LEFT = 54;
export const BOTTOM = 22;
const RIGHT = 6;

export function frameOf(grid: Grid, width: number) {
  const plot = Math.max(1, width - LEFT - RIGHT);
  const x = scaleTime({ domain: [grid.start, grid.start + grid.columns.length * grid.step], range: [LEFT, LEFT + plot] });
  return { plot, x, column: plot / grid.columns.length };
}

export function TimeAxis({ grid, width, top }: { grid: Grid; width: number; top: number }) {
  const length = grid.to - grid.from;
  const label = (ms: number) => {
    if (length < 10_000) return `${clock(ms)}.${String(ms % 1000).padStart(3, "0")}`;
    return clock(ms) === "00:00:00" ? day(ms) : clock(ms).slice(0, length > 900_000 ? 5 : 8);
  };
  const { x, plot } = frameOf(grid, width);
  const ticks = x.ticks(Math.max(2, plot / 130)).filter((at) => x(at) < width - 28);
  return <AxisBottom {...AXIS} top={top} scale={x} tickValues={ticks} tickFormat={(at) => label(at.valueOf())} />;
}

export function About({ title, spot }: { title: string; spot: Spot }) {
  return (
    <>
      <b>{title}</b>
      {plural(spot.spans, "span")}
      {ranked(spot.lost).map(([cause, ms]) => (
        <span key={cause} className="spread">
          <Cause cause={cause} /> {duration(ms)} lost
        </span>
      ))}
    </>
  );
}
