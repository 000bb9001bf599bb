/** Stack is the time under exactly these frames. In a comparison, before is its time on the first side. */
export interface Stack {
  frames: string[];
  ms: number;
  before?: number;
  cause?: string;
}

/** Frame sums the stacks that pass through it. */
export interface Frame {
  name: string;
  ms: number;
  before: number;
  /** The width of the stacks that end here: the longer of before and after, so that what vanished shows too. */
  own: number;
  causes: Map<string, number>;
  children: Map<string, Frame>;
}

export function merge(stacks: Stack[]) {
  const frame = (name: string): Frame => ({ name, ms: 0, before: 0, own: 0, causes: new Map(), children: new Map() });
  const root = frame("all");
  for (const { frames, ms, before = 0, cause = "" } of stacks) {
    let at = root;
    for (let depth = 0; ; depth++) {
      at.ms += ms;
      at.before += before;
      at.causes.set(cause, (at.causes.get(cause) ?? 0) + ms);
      const name = frames[depth];
      if (name === undefined) break;
      const child = at.children.get(name) ?? frame(name);
      at.children.set(name, child);
      at = child;
    }
    at.own += Math.max(ms, before);
  }
  return root;
}

export const mainCause = (frame: Frame) => [...frame.causes].reduce((a, b) => (b[1] > a[1] ? b : a), ["", 0])[0];
