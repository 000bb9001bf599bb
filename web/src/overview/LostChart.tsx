import { AxisLeft } from "@visx/axis";
import { scaleLinear } from "@visx/scale";
import { causeColour } from "../causes";
import { duration, moment } from "../format";
import { maxOf, sum } from "../lists";
import { change } from "../route";
import { AXIS, useTip, useWidth } from "../ui/chart";
import { ranked, type Grid } from "./data";
import { About, BOTTOM, frameOf, LEFT, TimeAxis } from "./frame";

const HEIGHT = 168;

export function LostChart({ grid }: { grid: Grid }) {
  const [ref, width] = useWidth();
  const [tip, showTip] = useTip();
  const { plot, column } = frameOf(grid, width);
  const tallest = maxOf(grid.columns, (c) => sum(c.lost.values(), Number)) || 1;
  // Ticks must be round in the unit that they are shown in.
  const unit = [3_600_000, 60_000].find((ms) => tallest >= 4 * ms) ?? 1;
  const y = scaleLinear({ domain: [0, tallest], range: [HEIGHT - BOTTOM, 8] });
  const ticks = scaleLinear({ domain: [0, tallest / unit] })
    .ticks(4)
    .map((tick) => tick * unit);
  const causes = ranked(grid.whole.lost).map(([cause]) => cause);
  return (
    <div ref={ref} className="chart">
      <svg width={width} height={HEIGHT} role="img" aria-label="Time lost in each step, by root cause" onPointerLeave={() => showTip()}>
        {ticks.map((tick) => (
          <line key={tick} className="rule" x1={LEFT} x2={LEFT + plot} y1={y(tick)} y2={y(tick)} />
        ))}
        {width > 0 &&
          grid.columns.map((spot, i) => {
            const at = grid.start + i * grid.step;
            const parts = causes.flatMap((cause) => (spot.lost.has(cause) ? [{ cause, ms: spot.lost.get(cause) ?? 0 }] : []));
            return (
              <g
                key={i}
                className="column"
                transform={`translate(${LEFT + i * column},0)`}
                onPointerMove={(event) => showTip(event, <About title={moment(at)} spot={spot} />)}
              >
                <rect className="hover" width={column} height={HEIGHT - BOTTOM} />
                {parts.map(({ cause, ms }, n) => (
                  <rect
                    key={cause}
                    className="part"
                    x={0.75}
                    width={Math.max(1, column - 1.5)}
                    y={y(sum(parts.slice(0, n + 1), (part) => part.ms))}
                    height={y(0) - y(ms)}
                    style={{ fill: causeColour(cause) }}
                    onClick={() => change({ cause })}
                  />
                ))}
              </g>
            );
          })}
        <AxisLeft {...AXIS} hideTicks left={LEFT} scale={y} tickValues={ticks} tickFormat={(ms) => duration(ms.valueOf())} />
        <TimeAxis grid={grid} width={width} top={HEIGHT - BOTTOM} />
      </svg>
      {tip}
    </div>
  );
}
