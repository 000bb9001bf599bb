import { X } from "lucide-react";
import type { ReactNode } from "react";
import { NAMES, NO_BOX, RANGES } from "../filter";
import { duration, localInput, period, zone } from "../format";
import { change, type Params } from "../route";
import type { Grid } from "./data";

export function TimeInput({ label, ms, onChange }: { label: string; ms: number; onChange: (ms: number) => void }) {
  const commit = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    if (currentTarget.value !== currentTarget.defaultValue && Date.parse(currentTarget.value) >= 0)
      onChange(Date.parse(currentTarget.value));
  };
  return (
    <input
      key={ms}
      type="datetime-local"
      step={1}
      aria-label={label}
      defaultValue={localInput(ms)}
      onBlur={commit}
      onKeyDown={(event) => {
        if (event.key === "Enter") commit(event);
      }}
    />
  );
}

export function FilterBar({ params, grid, busy, children }: { params: Params; grid?: Grid; busy: boolean; children?: ReactNode }) {
  const fixed = Boolean(params.from ?? params.to);
  const chips = [
    ...Object.entries(NAMES).map(([key, label]) => [key, label, params[key]] as const),
    ["min", "At least", params.min && duration(Number(params.min))] as const,
    ["max", "Under", params.max && duration(Number(params.max))] as const,
  ];
  const pick = (last: string) => {
    const from = grid?.overview.firstStored ? grid.start : Date.now() - 3_600_000;
    const to = grid?.overview.firstStored ? grid.to + 1 : Date.now();
    change({ ...NO_BOX, ...(last === "fixed" ? { last: undefined, from, to } : { last, from: undefined, to: undefined }) });
  };
  return (
    <div className="filters">
      {children}
      <select aria-label="Time" value={fixed ? "fixed" : (params.last ?? "")} onChange={(event) => pick(event.target.value)}>
        <option value="">Latest hour of data</option>
        {[...RANGES].map(([key, { label }]) => (
          <option key={key} value={key}>
            {label}
          </option>
        ))}
        <option value="fixed">Between two times</option>
      </select>
      {fixed ? (
        <>
          <TimeInput label="From" ms={Number(params.from ?? grid?.from ?? 0)} onChange={(from) => change({ from })} />
          <TimeInput label="To" ms={Number(params.to ?? grid?.to ?? 0)} onChange={(to) => change({ to })} />
        </>
      ) : (
        grid?.overview.firstStored && (
          <span className="muted">
            {period(grid.from, grid.to)} {zone(grid.to)}
          </span>
        )
      )}
      {chips.map(
        ([key, label, value]) =>
          value && (
            <button key={key} className="chip" title="Remove this filter" onClick={() => change({ [key]: undefined })}>
              <span className="muted">{label}</span> <span className="cut">{value}</span>
              <X size={13} />
            </button>
          ),
      )}
      {busy && <span className="spinner" role="status" aria-label="Loading" />}
    </div>
  );
}
