import { Plus, X } from "lucide-react";

export interface Fault {
  kind: keyof typeof KINDS;
  match: string;
  value: string;
}

const KINDS = {
  delay: { label: "Delay", key: "by", word: "by", example: "500ms" },
  timeout: { label: "Time out", key: "to", word: "after", example: "1s" },
  fail: { label: "Fail", key: "errno", word: "with", example: "ECONNREFUSED" },
};

/** lineOf writes a fault as a line of a scenario file. */
export const lineOf = ({ kind, match, value }: Fault) => `${kind} ${match.trim()},${KINDS[kind].key}=${value.trim()}`;

export function Faults({ faults, peers, onChange }: { faults: Fault[]; peers: string[]; onChange: (faults: Fault[]) => void }) {
  const matches = [
    ...peers.map((peer) => `peer=${peer}`),
    "peer=*:*",
    "syscall=connect,nth=1",
    "syscall=fsync",
    "syscall=open,path=/etc/*",
  ];
  return (
    <div className="faults">
      {faults.map((fault, i) => {
        const set = (changes: Partial<Fault>) => onChange(faults.with(i, { ...fault, ...changes }));
        return (
          <div key={i} className="row" role="group" aria-label={`Fault ${i + 1}`}>
            <select
              aria-label="Kind"
              value={fault.kind}
              onChange={({ target }) => {
                const kind = target.value as Fault["kind"];
                set({ kind, value: KINDS[kind].example });
              }}
            >
              {Object.entries(KINDS).map(([kind, { label }]) => (
                <option key={kind} value={kind}>
                  {label}
                </option>
              ))}
            </select>
            <input
              aria-label="Match"
              className="grow"
              list="matches"
              required
              spellCheck={false}
              value={fault.match}
              onChange={(e) => set({ match: e.target.value })}
            />
            <span className="muted">{KINDS[fault.kind].word}</span>
            <input
              aria-label="Value"
              size={14}
              required
              spellCheck={false}
              value={fault.value}
              onChange={(e) => set({ value: e.target.value })}
            />
            <button type="button" className="icon" aria-label="Remove this fault" onClick={() => onChange(faults.toSpliced(i, 1))}>
              <X size={15} />
            </button>
          </div>
        );
      })}
      <datalist id="matches">
        {matches.map((match) => (
          <option key={match} value={match} />
        ))}
      </datalist>
      <div className="row">
        <button
          type="button"
          className="button"
          onClick={() => onChange([...faults, { kind: "delay", match: matches[0] ?? "", value: KINDS.delay.example }])}
        >
          <Plus size={15} /> Add a fault
        </button>
        <span className="muted">
          {faults.length === 0
            ? "With none, the incident is reproduced, and its peers are listed."
            : "A match is a comma list of peer=HOST:PORT, syscall=NAME, path=GLOB and nth=N."}
        </span>
      </div>
    </div>
  );
}
