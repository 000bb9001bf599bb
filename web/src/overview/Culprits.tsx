import { ArrowRight } from "lucide-react";
import { causeColour, titleOf } from "../causes";
import { shared } from "../filter";
import { duration, plural } from "../format";
import type { Tally } from "../gen/underspan/v1/dashboard_pb";
import { link, traceLink, type Params } from "../route";
import { Card } from "../ui/Card";
import { Cause, Meter } from "../ui/Marks";
import { Empty } from "../ui/States";
import { MAX_LISTED } from "./data";

export function Worst({ tally, of }: { tally: Tally; of: string }) {
  return (
    tally.example && (
      <a className="icon" href={traceLink(tally.example)} aria-label={`The worst trace of ${of}`} title="Open the worst trace">
        <ArrowRight size={16} />
      </a>
    )
  );
}

export function Culprits({ tallies, params }: { tallies: Tally[]; params: Params }) {
  return (
    <Card
      title="Top culprits"
      hint={`${tallies.length >= MAX_LISTED ? `the worst ${MAX_LISTED}, ` : ""}by the time lost to them`}
      className="culprits"
    >
      {tallies.length === 0 && <Empty title="Nobody">No span lost time here.</Empty>}
      <ol className="scroll">
        {tallies.map((t) => {
          const resource = t.example?.verdict?.resource;
          return (
            <li key={`${t.rootCause} ${t.culprit}`}>
              <div className="spread">
                <a
                  className="cut name"
                  title="Show only these"
                  href={link("/", { ...shared(params), cause: t.rootCause, culprit: t.culprit })}
                >
                  {t.culprit || <span className="nobody">{titleOf(t.rootCause)}</span>}
                </a>
                <Cause cause={t.rootCause} />
                <b className="number">{duration(t.lostMs)}</b>
              </div>
              <Meter share={t.lostMs / (tallies[0]?.lostMs ?? 1)} colour={causeColour(t.rootCause)} />
              <span className="muted cut" title={t.example?.verdict?.summary}>
                {plural(t.slowed, "span")}
                {!t.culprit && " · no other process named"}
                {resource ? ` · ${resource}` : t.service && ` · ${t.service}`}
              </span>
              <Worst tally={t} of={t.culprit || t.rootCause} />
            </li>
          );
        })}
      </ol>
    </Card>
  );
}
