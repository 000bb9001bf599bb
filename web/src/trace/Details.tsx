import { stateColour } from "../causes";
import { duration, percent } from "../format";
import { Card } from "../ui/Card";
import { Meter, State } from "../ui/Marks";
import { statesOf, type Row } from "./tree";

export function Details({ row: { span, ms } }: { row: Row }) {
  const states = statesOf(span).sort((a, b) => b[1] - a[1]);
  const syscalls = span.attributes?.["kernel.syscall.top"];
  return (
    <Card title="Where its time went" hint={span.name} className="details">
      {states.length === 0 && (
        <p className="muted">This span has no kernel states. Most healthy spans, and most brief verdicts, have none.</p>
      )}
      <div className="states">
        {states.map(([state, spent]) => (
          <div key={state}>
            <State state={state} />
            <Meter share={spent / ms} colour={stateColour(state)} />
            <b className="number">{duration(spent)}</b>
            <span className="number muted">{spent / ms < 0.01 ? "<1%" : percent(spent / ms)}</span>
          </div>
        ))}
      </div>
      {Array.isArray(syscalls) && (
        <p className="syscalls">
          <span className="muted">Costliest syscalls</span>
          {syscalls.map((call, i) => typeof call === "string" && <code key={i}>{call}</code>)}
        </p>
      )}
      {Object.entries({ Attributes: span.attributes, Resource: span.resourceAttributes }).map(([title, attributes = {}]) => (
        <details key={title}>
          <summary>
            {title} <span className="muted">{Object.keys(attributes).length}</span>
          </summary>
          <dl className="attributes scroll short" tabIndex={0}>
            {Object.entries(attributes)
              .sort(([a], [b]) => a.localeCompare(b))
              .map(([key, value]) => (
                <div key={key}>
                  <dt>{key}</dt>
                  <dd>{typeof value === "string" ? value : JSON.stringify(value)}</dd>
                </div>
              ))}
          </dl>
        </details>
      ))}
    </Card>
  );
}
