import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { dashboard } from "../api";
import { boxOf, filterOf, NO_BOX, shared, within } from "../filter";
import { duration } from "../format";
import { useOverview, type Grid } from "../overview/data";
import { FilterBar, TimeInput } from "../overview/FilterBar";
import { Heatmap } from "../overview/Heatmap";
import { NoSpans } from "../overview/NoSpans";
import { change, type Params } from "../route";
import { Card } from "../ui/Card";
import { Choice } from "../ui/Marks";
import { Empty, Loaded } from "../ui/States";
import { Result, type Sides } from "./Result";

const MODES = [
  ["slow", "Slow against normal"],
  ["change", "Before against after"],
] as const;

export function Compare({ params }: { params: Params }) {
  const overview = useOverview(params, false);
  const byTime = params.mode === "change";
  return (
    <>
      <FilterBar params={params} grid={overview.data} busy={overview.isPlaceholderData}>
        <Choice label="Comparison" value={byTime ? "change" : "slow"} options={MODES} onChange={(mode) => change({ ...NO_BOX, mode })} />
      </FilterBar>
      <Loaded query={overview} what="Summing the spans">
        {(grid) => (grid.whole.spans === 0 ? <NoSpans grid={grid} /> : <Comparison grid={grid} params={params} byTime={byTime} />)}
      </Loaded>
    </>
  );
}

function Comparison({ grid, params, byTime }: { grid: Grid; params: Params; byTime: boolean }) {
  const box = boxOf(params) ?? (byTime ? { at: grid.start + Math.floor(grid.columns.length / 2) * grid.step } : undefined);
  // The window is the one on screen, whose ends were rounded to milliseconds.
  const whole = { ...shared(params), from: String(Math.max(0, grid.from - 1)), to: String(grid.to + 1) };
  const after = box ? within(whole, { ...box, at: Math.min(box.at, grid.to) }) : whole;
  const before = box && (box.above && !byTime ? { ...whole, max: box.above } : { ...whole, to: Math.max(box.at, Number(whole.from)) });
  const sides: Sides = !box ? ["Normal", "Slow"] : box.above && !byTime ? ["Faster", "Selected"] : ["Before", "After"];
  const query = useQuery({
    queryKey: ["comparison", before, after],
    queryFn: async ({ signal }) => ({
      sides,
      result: await dashboard.compareSpans({ before: before && filterOf(before), after: filterOf(after) }, { signal }),
    }),
    placeholderData: keepPreviousData,
  });
  const hint = !box
    ? "each operation's slowest tenth against its faster half. Drag to choose the slow ones yourself"
    : box.above && !byTime
      ? `the selection against all that took under ${duration(box.above)}`
      : "the selection against the time before it. Drag to move it";
  const tools = (
    <>
      {query.isPlaceholderData && <span className="spinner" role="status" aria-label="Comparing" />}
      {byTime && box && (
        <label className="inline">
          The change came at <TimeInput label="The change came at" ms={box.at} onChange={(at) => change({ ...NO_BOX, at })} />
        </label>
      )}
      {!byTime && box && (
        <button className="button small" onClick={() => change(NO_BOX)}>
          Clear
        </button>
      )}
    </>
  );
  return (
    <>
      <Card title="What is compared" hint={hint} tools={tools}>
        <Heatmap grid={grid} box={box} height={132} onlyTime={byTime} />
      </Card>
      <Loaded query={query} what="Comparing">
        {({ result, sides }) =>
          result.total?.spansBefore && result.total.spansAfter ? (
            <Result result={result} total={result.total} sides={sides} params={params} />
          ) : (
            <Empty title="There is nothing to compare">
              No operation has spans on both sides. Widen the time, or move the selection so that some spans lie outside it.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
