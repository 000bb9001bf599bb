import { shared } from "../filter";
import { count, duration } from "../format";
import type { Tally } from "../gen/underspan/v1/dashboard_pb";
import { link, type Params } from "../route";
import { Card } from "../ui/Card";
import { Cause } from "../ui/Marks";
import { Empty } from "../ui/States";
import { Worst } from "./Culprits";
import { MAX_LISTED } from "./data";

/** TallyTable lists the time that each operation lost, or with events, each business event. */
export function TallyTable({ tallies, params, events }: { tallies: Tally[]; params: Params; events?: boolean }) {
  return (
    <Card
      title={events ? "Business events that suffer" : "Operations that suffer"}
      hint={tallies.length >= MAX_LISTED && `the worst ${MAX_LISTED}`}
    >
      {tallies.length === 0 ? (
        <Empty title="No business events">
          Add the <code>domain</code> processor after <code>causal</code> to see payments, orders or your own events, with their deadlines.
        </Empty>
      ) : (
        <div className="scroll short">
          <table className="tallies">
            <thead>
              <tr>
                <th>{events ? "Event" : "Operation"}</th>
                <th>Main cause</th>
                <th className="number">{events ? "Missed" : "Slowed"}</th>
                <th className="number">Mean</th>
                <th className="number">Time lost</th>
                <td />
              </tr>
            </thead>
            <tbody>
              {tallies.map((t) => (
                <tr key={JSON.stringify([t.service, t.name, t.businessEvent])}>
                  <td className="cut" title={events ? t.businessEvent : `${t.name} in ${t.service}`}>
                    <a
                      className="name"
                      href={link("/", {
                        ...shared(params),
                        ...(events ? { event: t.businessEvent } : { service: t.service, name: t.name }),
                      })}
                    >
                      {events ? t.businessEvent : t.name}
                    </a>{" "}
                    {!events && <span className="muted">{t.service}</span>}
                  </td>
                  <td>{t.lostMs > 0 && <Cause cause={t.rootCause} />}</td>
                  <td className="number">
                    {count(events ? t.missed : t.slowed)} <span className="muted">of {count(t.spans)}</span>
                  </td>
                  <td className="number">{duration(t.meanMs)}</td>
                  <td className="number">
                    <b>{duration(t.lostMs)}</b>
                  </td>
                  <td>
                    <Worst tally={t} of={events ? t.businessEvent : t.name} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Card>
  );
}
