import { useMemo } from "react";
import { causeColour, STATES, titleOf } from "../causes";
import { shared } from "../filter";
import { count, duration, plural, signed } from "../format";
import type { Breakdown, Change, CompareSpansResponse } from "../gen/underspan/v1/dashboard_pb";
import { link, type Params } from "../route";
import { NoProfiles } from "../trace/Profile";
import { Card } from "../ui/Card";
import { Flame } from "../ui/Flame";
import { Cause, Dot, State, StateBar } from "../ui/Marks";
import type { Frame } from "../ui/stacks";
import { Notice } from "../ui/States";
import { Changes, growthOf, isSure, Sureness } from "./Changes";

export type Sides = readonly [string, string];

/** A part is named in the headline if it is this much of the growth. */
const WORTH_NAMING = 0.2;

function Summary({ total, sides }: { total: Breakdown; sides: Sides }) {
  const growth = growthOf(total.mean);
  const main = (list: Change[]) => [growth < 0 ? list.at(-1) : list[0]].find((c) => growthOf(c) / growth >= WORTH_NAMING);
  const [state, cause, culprit] = [main(total.states), main(total.causes), main(total.culprits)];
  const whole = Math.max(total.mean?.beforeMs ?? 0, total.mean?.afterMs ?? 0);
  const states = (side: "beforeMs" | "afterMs") =>
    [...STATES.keys()].flatMap((name): [string, number][] =>
      total.states.filter((c) => c.name === name && c[side] > 0).map((c) => [name, c[side]]),
    );
  const part = (what: string, c?: Change) => c && `${what} ${signed(growthOf(c))}${isSure(c) ? "" : ", which is not sure"}. `;
  return (
    <section className="card headline" aria-label="What grew" style={{ borderLeftColor: cause && causeColour(cause.name) }}>
      <div className="story">
        <span className="eyebrow">
          {sides[1]}: {plural(total.spansAfter, "span")}. {sides[0]}: {plural(total.spansBefore, "span")}
        </span>
        <h1>
          {duration(Math.abs(growth))} {growth < 0 ? "faster" : "slower"} on average <Sureness change={total.mean} />
        </h1>
        <p>
          {part(`${STATES.get(state?.name ?? "") ?? ""}:`, state)}
          {part(`${titleOf(cause?.name ?? "")} as the root cause:`, cause)}
          {culprit && (
            <>
              <em>{culprit.name}</em> {part("as the culprit:", culprit)}
            </>
          )}
        </p>
      </div>
      <div className="sides">
        {(["beforeMs", "afterMs"] as const).map((side, i) => (
          <div key={side}>
            <span className="muted">{sides[i]}</span>
            <StateBar states={states(side)} whole={whole} />
            <b className="number">{duration(total.mean?.[side] ?? 0)}</b>
          </div>
        ))}
      </div>
    </section>
  );
}

function colour({ ms, before }: Frame) {
  const share = (ms - before) / (Math.max(ms, before) || 1);
  return `color-mix(in oklab, var(--${share > 0 ? "grew" : "shrank"}) ${Math.round(70 * Math.abs(share))}%, var(--line))`;
}

const describe = (f: Frame) => `${signed(f.ms - f.before)} for each span, from ${duration(f.before)} to ${duration(f.ms)}`;

export function Result({ result, total, sides, params }: { result: CompareSpansResponse; total: Breakdown; sides: Sides; params: Params }) {
  const { before, after, profiled } = result;
  const stacks = useMemo(
    () => result.stacks.map((s) => ({ frames: s.frames, ms: s.change?.afterMs ?? 0, before: s.change?.beforeMs })),
    [result],
  );
  const toOverview = (changes: Params) => link("/", { ...shared(params), ...changes });
  const paired = result.operations.filter((op) => op.breakdown?.spansBefore && op.breakdown.spansAfter);
  const operations = paired.flatMap((op) =>
    (paired.length === 1 ? [op.median, op.breakdown?.mean, op.p95] : [op.breakdown?.mean]).flatMap((change) => {
      const label = (
        <a className="name" href={link("/compare", { ...params, service: op.service, name: op.name })}>
          {op.name} <span className="muted">{paired.length === 1 ? change?.name : op.service}</span>
        </a>
      );
      return change ? [{ change, label }] : [];
    }),
  );
  const unpaired = result.operations.length - paired.length + result.operationsOmitted;
  const hasStacks = stacks.length > 0 && before?.profiled && after?.profiled;
  return (
    <>
      {[before, after].some((side) => side && side.matched > side.read) && (
        <Notice>
          This is a sample from all over the window: {count(after?.read ?? 0)} of {plural(after?.matched ?? 0, "span")}
          {before?.matched !== after?.matched && `, against ${count(before?.read ?? 0)} of ${count(before?.matched ?? 0)}`}. Choose one
          operation to see a rare one.
        </Notice>
      )}
      <Summary total={total} sides={sides} />
      <div className="halves">
        <Changes
          title="By kernel state"
          hint="the mean of each span; these add up"
          sides={sides}
          rows={total.states.map((change) => ({ change, label: <State state={change.name} /> }))}
        />
        <Changes
          title="By root cause"
          hint="what it cost each span"
          sides={sides}
          rows={total.causes.map((change) => ({
            change,
            label: (
              <a href={toOverview({ cause: change.name })}>
                <Cause cause={change.name} />
              </a>
            ),
          }))}
        />
        <Changes
          title="By operation"
          hint={unpaired > 0 ? `and ${unpaired} more, which one side lacks or that changed less` : "its duration"}
          sides={sides}
          rows={operations}
        />
        <Changes
          title="By culprit"
          hint="what it cost each span"
          sides={sides}
          rows={total.culprits.map((change) => ({
            change,
            label: (
              <a className="name" href={toOverview({ culprit: change.name })}>
                {change.name}
              </a>
            ),
          }))}
        />
      </div>
      <Card
        title="Differential flame graph"
        hint={
          hasStacks
            ? `${profiled?.name ?? ""}: ${plural(after.profiled, "sampled span")} against ${before.profiled}${result.stacksOmitted ? `; ${plural(result.stacksOmitted, "thin stack")} left out` : ""}`
            : undefined
        }
      >
        {hasStacks ? (
          <>
            <Flame stacks={stacks} colour={colour} describe={describe} />
            <div className="legend">
              <span className="keyed">
                <Dot colour="var(--grew)" /> grew
              </span>
              <span className="keyed">
                <Dot colour="var(--shrank)" /> shrank
              </span>
              <span className="muted">A stack is as wide as the longer of its two times.</span>
            </div>
          </>
        ) : (
          <NoProfiles title={stacks.length > 0 ? "Only one side has stack samples" : "These spans have no stack samples"} />
        )}
      </Card>
      <p className="muted">
        A store has no spans under its keep_above, 5 ms by default, so the faster side of a quick operation looks slower than it is.
      </p>
    </>
  );
}
