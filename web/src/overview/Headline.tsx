import { ArrowRight } from "lucide-react";
import { causeColour, titleOf } from "../causes";
import { count, duration, percent, plural } from "../format";
import { sum } from "../lists";
import type { Tally } from "../gen/underspan/v1/dashboard_pb";
import { traceLink } from "../route";
import { Figure } from "../ui/Card";
import { Chain } from "../ui/Marks";
import { MAX_LISTED, type Grid } from "./data";

/** total sums a list, and adds "+" if the API may have cut the list short. */
const total = (list: Tally[], key: "slowed" | "missed") => count(sum(list, (t) => Number(t[key]))) + (list.length >= MAX_LISTED ? "+" : "");

export function Headline({ grid: { overview, whole } }: { grid: Grid }) {
  const top = overview.culprits[0];
  const lost = sum(whole.lost.values(), Number);
  const judged = overview.cells.some((cell) => cell.rootCause);
  const events = sum(overview.businessEvents, (t) => Number(t.spans));
  return (
    <section className="card headline" aria-label="What is slow" style={{ borderLeftColor: top && causeColour(top.rootCause) }}>
      {top ? (
        <div className="story">
          <span className="eyebrow">
            The biggest loss: {duration(top.lostMs)} in {plural(top.slowed, "span")}, {percent(Math.min(1, top.lostMs / lost))} of all
          </span>
          <h1>
            {titleOf(top.rootCause)}
            {top.culprit ? (
              <>
                , caused by <em>{top.culprit}</em>
              </>
            ) : (
              top.service && ` in ${top.service}`
            )}
          </h1>
          {top.example?.verdict && (
            <>
              <p>
                <b>{top.example.name}</b> at its worst, {top.example.verdict.summary}
              </p>
              <div className="row">
                <a className="button primary" href={traceLink(top.example)}>
                  See the evidence <ArrowRight size={15} />
                </a>
                <Chain chain={top.example.verdict.chain} />
              </div>
            </>
          )}
        </div>
      ) : (
        <div className="story">
          <h1>{judged ? "Nothing is slower than usual" : "No span here has a verdict"}</h1>
          <p>
            {judged ? (
              "Every span with a verdict took about as long as its operation usually does."
            ) : (
              <>
                Healthy spans get none. If some of these are slow, they were not joined to the kernel's timeline.{" "}
                <a href="#/health">Health</a> has the join rate.
              </>
            )}
          </p>
        </div>
      )}
      <dl className="figures">
        <Figure label="Time lost" value={duration(lost)} note={`to ${plural(whole.lost.size, "cause")}`} />
        <Figure label="Spans slowed" value={total(overview.culprits, "slowed")} note={`of ${count(whole.spans)} stored`} />
        {events > 0 && (
          <Figure label="Deadlines missed" value={total(overview.businessEvents, "missed")} note={`of ${plural(events, "event")}`} />
        )}
      </dl>
    </section>
  );
}
