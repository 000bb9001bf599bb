import type { ReactNode } from "react";
import { duration, percent, signed } from "../format";
import type { Change } from "../gen/underspan/v1/dashboard_pb";
import { Card } from "../ui/Card";
import { Empty } from "../ui/States";

export const growthOf = (c?: Change) => (c ? c.afterMs - c.beforeMs : 0);
export const isSure = (c?: Change) => (c?.confidence ?? 0) >= 0.95;

export function Sureness({ change }: { change?: Change }) {
  if (!change?.judged) return <span className="muted">too few spans</span>;
  const interval = `Between ${signed(change.lowMs)} and ${signed(change.highMs)}, at 95%`;
  return isSure(change) ? (
    <span className="tag sure" title={interval}>
      {Number((100 * change.confidence).toFixed(1))}% sure
    </span>
  ) : (
    <span className="muted" title={interval}>
      {change.confidence >= 0.8 ? `only ${percent(change.confidence)} sure` : "may be chance"}
    </span>
  );
}

/** Growth draws a change as a bar from zero, with its interval as a line, on a scale from min to max. */
function Growth({ change, colour, min, max }: { change: Change; colour?: string; min: number; max: number }) {
  const x = (ms: number) => (100 * (Math.max(min, Math.min(max, ms)) - min)) / (max - min || 1);
  const between = (a: number, b: number) => ({ left: `${Math.min(x(a), x(b))}%`, width: `${Math.abs(x(a) - x(b))}%` });
  return (
    <span className="growth" aria-hidden>
      <i style={{ ...between(0, growthOf(change)), background: colour ?? "var(--usual)" }} />
      {change.judged && <i className="interval" style={between(change.lowMs, change.highMs)} />}
      <i className="zero" style={{ left: `${x(0)}%` }} />
    </span>
  );
}

export function Changes(props: {
  title: string;
  hint: string;
  sides: readonly [string, string];
  rows: { change: Change; label: ReactNode; colour?: string }[];
}) {
  const reach = props.rows.map(({ change }) => 1.5 * growthOf(change));
  const [min, max] = [Math.min(0, ...reach), Math.max(0, ...reach)];
  return (
    <Card title={props.title} hint={props.hint}>
      {props.rows.length === 0 ? (
        <Empty title="None">Neither side has a verdict that names one.</Empty>
      ) : (
        <div className="scroll short">
          <table className="changes">
            <thead>
              <tr>
                <td />
                <th className="number">{props.sides[0]}</th>
                <th className="number">{props.sides[1]}</th>
                <th className="number">Change</th>
                <td />
                <th>How sure</th>
              </tr>
            </thead>
            <tbody>
              {props.rows.map(({ change, label, colour }, i) => (
                <tr key={i}>
                  <th scope="row" className="cut">
                    {label}
                  </th>
                  <td className="number">{duration(change.beforeMs)}</td>
                  <td className="number">{duration(change.afterMs)}</td>
                  <td className="number">
                    <b>{signed(growthOf(change))}</b>
                  </td>
                  <td>
                    <Growth change={change} colour={colour} min={min} max={max} />
                  </td>
                  <td>
                    <Sureness change={change} />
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
