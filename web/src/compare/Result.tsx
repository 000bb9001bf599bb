import { useMemo } from "react";
import { causeColour, STATES, stateColour, titleOf } from "../causes";
import { shared } from "../filter";
import { count, duration, plural, signed } from "../format";
import type { Basis, Breakdown, Change, CompareSpansResponse } from "../gen/underspan/v1/dashboard_pb";
import { sum } from "../lists";
import { link, type Params } from "../route";
import { NoProfiles } from "../trace/Profile";
import { Card } from "../ui/Card";
import { Flame } from "../ui/Flame";
import { Cause, Dot, State, StateBar } from "../ui/Marks";
import type { Frame } from "../ui/stacks";
import { Notice } from "../ui/States";
import { Changes, growthOf, isSure, Sureness } from "./Changes";

export type Sides = readonly [string, string];

/** A state, cause or culprit is named in the headline if it has this share of the growth. */
const MIN_HEADLINE_SHARE = 0.2;
/** A state under this share of the mean is not listed. */
const MIN_STATE_SHARE = 0.005;
/** The pseudo-state for time in spans that have no states, and no sampled span to estimate them from. */
const UNSAMPLED = "unsampled";

/** Estimates says how many spans' states are estimated from the sample. */
function Estimates({ total, sides }: { total: Breakdown; sides: Sides }) {
  const bases = [total.basisBefore, total.basisAfter];
  const words = (b: Basis | undefined, i: number) =>
    b?.estimated ? `${sides[i]}: the states of ${plural(b.estimated, "span")} are estimated from ${count(b.sampled)} in the sample. ` : "";
  const unsure = sum(bases, (b) => b?.unsure ?? 0);
  return (
    bases.some((b) => b?.estimated) && (
      <Notice>
        {bases.map(words)}What a cause usually costs healthy spans is estimated too, since they have no verdict.
        {unsure > 0 && ` For ${plural(unsure, "span")}, the sample is too small to trust: choose a longer time.`}
      </Notice>
    )
  );
}

function Summary({ total, sides }: { total: Breakdown; sides: Sides }) {
  const growth = growthOf(total.mean);
  const main = (all: Change[]) => {
    const list = all.filter((c) => c.name !== UNSAMPLED && (c.judged || !total.mean?.judged));
    return [growth < 0 ? list.at(-1) : list[0]].find((c) => growthOf(c) / growth >= MIN_HEADLINE_SHARE);
  };
  const [state, cause, culprit] = [main(total.states), main(total.causes), main(total.culprits)];
  const whole = Math.max(total.mean?.beforeMs ?? 0, total.mean?.afterMs ?? 0);
  const states = (side: "beforeMs" | "afterMs") =>
    [...STATES.keys(), UNSAMPLED].flatMap((name): [string, number][] =>
      total.states.filter((c) => c.name === name && c[side] > 0).map((c) => [name, c[side]]),
    );
  const parts = [
    ["Where", state, STATES.get(state?.name ?? "")],
    ["Root cause", cause, titleOf(cause?.name ?? "")],
    ["Culprit", culprit, culprit?.name],
  ] as const;
  return (
    <section className="card headline" aria-label="What grew" style={{ borderLeftColor: cause && causeColour(cause.name) }}>
      <div className="story">
        <span className="eyebrow">
          {sides[0]}: {plural(total.spansBefore, "span")}. {sides[1]}: {plural(total.spansAfter, "span")}
        </span>
        <h1>
          {duration(Math.abs(growth))} {growth < 0 ? "faster" : "slower"} on average <Sureness change={total.mean} />
        </h1>
        <dl className="facts">
          {parts.map(
            ([what, change, name]) =>
              change && (
                <div key={what}>
                  <dt>{what}</dt>
                  <dd>
                    <b>{name}</b> {signed(growthOf(change))} {!isSure(change) && <span className="muted">(not sure)</span>}
                  </dd>
                </div>
              ),
          )}
        </dl>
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
  const longest = Math.max(total.mean?.beforeMs ?? 0, total.mean?.afterMs ?? 0);
  const states = total.states.filter((c) => Math.max(c.beforeMs, c.afterMs) >= MIN_STATE_SHARE * longest);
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
      <Estimates total={total} sides={sides} />
      <Summary total={total} sides={sides} />
      <div className="halves">
        <div className="stack">
          <Changes
            title="By kernel state"
            hint={`the mean of each span${states.length < total.states.length ? `; ${plural(total.states.length - states.length, "tiny state")} left out` : ""}`}
            sides={sides}
            rows={states.map((change) => ({ change, colour: stateColour(change.name), label: <State state={change.name} /> }))}
          />
          <Changes
            title="By operation"
            hint={unpaired > 0 ? `and ${unpaired} more, which one side lacks or that changed less` : "its duration"}
            sides={sides}
            rows={operations}
          />
        </div>
        <div className="stack">
          <Changes
            title="By root cause"
            hint="all that it cost each span"
            sides={sides}
            rows={total.causes.map((change) => ({
              change,
              colour: causeColour(change.name),
              label: (
                <a href={toOverview({ cause: change.name })}>
                  <Cause cause={change.name} />
                </a>
              ),
            }))}
          />
          <Changes
            title="By culprit"
            hint="all that it cost each span"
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
        A store has no spans under its keep_above, 5 ms by default, and under load gives up the least slow, so the faster side of a quick
        operation looks slower than it is.
      </p>
    </>
  );
}
