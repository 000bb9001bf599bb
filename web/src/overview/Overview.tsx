import { X } from "lucide-react";
import { causeColour } from "../causes";
import { boxOf, NO_BOX, shared, within } from "../filter";
import { duration } from "../format";
import { change, link, type Params } from "../route";
import { Card } from "../ui/Card";
import { Dot } from "../ui/Marks";
import { Loaded, Notice } from "../ui/States";
import { Culprits } from "./Culprits";
import { ranked, useOverview, type Grid } from "./data";
import { Feed } from "./Feed";
import { FilterBar } from "./FilterBar";
import { Headline } from "./Headline";
import { Heatmap } from "./Heatmap";
import { LostChart } from "./LostChart";
import { NoSpans } from "./NoSpans";
import { TallyTable } from "./TallyTable";

export function Overview({ params }: { params: Params }) {
  const query = useOverview(params, true);
  return (
    <>
      <FilterBar params={params} grid={query.data} busy={query.isPlaceholderData} />
      <Loaded query={query} what="Summing the spans">
        {(grid) => (grid.whole.spans === 0 ? <NoSpans grid={grid} /> : <Panels grid={grid} params={params} />)}
      </Loaded>
    </>
  );
}

function Panels({ grid, params }: { grid: Grid; params: Params }) {
  const { overview } = grid;
  const box = boxOf(params);
  const actions = box && (
    <>
      <a className="button small primary" href={link("/", within(params, box))}>
        Show only these
      </a>
      <a className="button small" href={link("/compare", { ...shared(params), ...box, mode: box.above ? undefined : "change" })}>
        {box.above ? "Compare with faster spans" : "Compare with the time before"}
      </a>
      <button className="icon" aria-label="Clear the selection" onClick={() => change(NO_BOX, true)}>
        <X size={15} />
      </button>
    </>
  );
  return (
    <>
      {overview.truncated && (
        <Notice>
          These spans have over 10,000 combinations of name, cause and culprit, so the lists leave some out. The charts count all.
        </Notice>
      )}
      <Headline grid={grid} />
      <div className="wide-narrow">
        <div className="stack">
          <Card title="Time lost by cause" hint={`in steps of ${duration(grid.step)}, beyond each operation's usual duration`}>
            <LostChart grid={grid} />
            <div className="legend">
              {ranked(grid.whole.lost).map(([cause, ms]) => (
                <a key={cause} className="keyed" href={link("/", { ...shared(params), cause })} title="Show only this cause">
                  <Dot colour={causeColour(cause)} />
                  {cause} <span className="muted">{duration(ms)}</span>
                </a>
              ))}
            </div>
          </Card>
          <Card title="Latency" hint={!box && "coloured by cause, and grey where no time was lost. Drag to select"} tools={actions}>
            <Heatmap grid={grid} box={box} />
          </Card>
        </div>
        <Culprits tallies={overview.culprits} params={params} />
      </div>
      <div className="halves">
        <TallyTable tallies={overview.operations} params={params} />
        <TallyTable tallies={overview.businessEvents} params={params} events />
      </div>
      <Feed grid={grid} params={params} />
    </>
  );
}
