// The titles and colours of causes and states. A name that this release does not know is shown as it is, in the colour of unattributed.
import { CAUSES, STATES, type StateName } from "./tables.gen";

export * from "./tables.gen";

export const titleOf = (cause: string) => CAUSES.get(cause)?.title ?? cause;
export const stateOf = (cause: string): StateName => CAUSES.get(cause)?.state ?? "unattributed";
export const stateColour = (state: string) => `var(--${STATES.has(state) ? state : "unattributed"})`;

export function causeColour(cause: string) {
  const base = stateColour(stateOf(cause));
  const shade = CAUSES.get(cause)?.shade;
  return shade ? `color-mix(in oklab, ${base}, ${shade})` : base;
}
