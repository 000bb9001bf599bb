import { ChevronRight } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { causeColour, STATES, stateColour, titleOf } from "../causes";
import { duration } from "../format";

export const Dot = ({ colour }: { colour: string }) => <i className="dot" style={{ background: colour }} />;

export function Cause({ cause }: { cause: string }) {
  return (
    <span className="pill" title={titleOf(cause)}>
      <Dot colour={causeColour(cause)} />
      {cause}
    </span>
  );
}

export function State({ state }: { state: string }) {
  return (
    <span className="keyed" title={STATES.get(state)}>
      <Dot colour={stateColour(state)} />
      {state}
    </span>
  );
}

export function Chain({ chain }: { chain: string[] }) {
  return (
    <span className="chain" aria-label="Chain of causes">
      {chain.map((cause, i) => (
        <Fragment key={i}>
          {i > 0 && <ChevronRight size={14} />}
          <Cause cause={cause} />
        </Fragment>
      ))}
    </span>
  );
}

export function Meter({ share, colour = "var(--accent)" }: { share: number; colour?: string }) {
  return (
    <span className="meter" aria-hidden>
      <i style={{ width: `${100 * Math.min(1, share || 0)}%`, background: colour }} />
    </span>
  );
}

/** StateBar draws milliseconds by state, in a bar whose full width is whole. */
export function StateBar({ states, whole }: { states: [string, number][]; whole: number }) {
  return (
    <span className="state-bar">
      {states.map(([state, ms]) => (
        <i key={state} title={`${state}: ${duration(ms)}`} style={{ width: `${(100 * ms) / whole}%`, background: stateColour(state) }}>
          {ms / whole > 0.26 ? `${state} ${duration(ms)}` : ms / whole > 0.14 && state}
        </i>
      ))}
    </span>
  );
}

export function Choice<T extends string>(props: {
  label: string;
  value: string;
  options: readonly (readonly [T, ReactNode])[];
  disabled?: boolean;
  onChange: (value: T) => void;
}) {
  return (
    <span className="choice" role="group" aria-label={props.label}>
      {props.options.map(([value, text]) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          disabled={props.disabled}
          onClick={() => props.onChange(value)}
        >
          {text}
        </button>
      ))}
    </span>
  );
}
