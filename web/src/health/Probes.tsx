import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { probes, queries } from "../api";
import type { Receiver } from "../gen/underspan/v1/underspan_pb";
import { Card } from "../ui/Card";
import { Choice, Meter } from "../ui/Marks";
import { Failure, Notice } from "../ui/States";

export const cost = (share: number) => `${Number((100 * share).toFixed(share < 0.001 ? 3 : 2))}%`;

const GIVES = new Map([
  ["scheduler", "Runs, waits and wakers"],
  ["sockets", "Joins, and local peers"],
  ["tcp", "Retransmits, connects and queues"],
  ["block", "Disk requests and their owners"],
  ["memory", "Reclaim and compaction"],
  ["locks", "The kernel's own locks"],
  ["syscalls", "Syscall counts and times"],
]);

const SETTINGS = [
  ["auto", "Auto"],
  ["on", "On"],
  ["off", "Off"],
] as const;

export function Probes({ receiver, mayControl }: { receiver: Receiver; mayControl: boolean }) {
  const [asking, setAsking] = useState(false);
  const set = useMutation({
    mutationFn: (to: { group: string; setting: string }) => probes.setProbes({ receiver: receiver.id, ...to }),
    onMutate: () => setAsking(false),
    onSettled: () => queries.invalidateQueries({ queryKey: ["probes"] }),
  });
  const disabled = !mayControl || set.isPending;
  const tools = receiver.stopped ? (
    <button className="button small primary" disabled={disabled} onClick={() => set.mutate({ group: "all", setting: "auto" })}>
      Start the probes again
    </button>
  ) : asking ? (
    <>
      <span>Spans will pass unexplained.</span>
      <button className="button small primary" onClick={() => set.mutate({ group: "all", setting: "off" })}>
        Stop them
      </button>
      <button className="button small" autoFocus onClick={() => setAsking(false)}>
        Keep them
      </button>
    </>
  ) : (
    <button className="button small" disabled={disabled} onClick={() => setAsking(true)}>
      Stop every probe
    </button>
  );
  return (
    <Card title="Probes" hint={receiver.id} tools={tools}>
      <div className="budget">
        <span>
          <b>{cost(receiver.cost)}</b> <span className="muted">of the node's CPU</span>
        </span>
        <Meter share={receiver.cost / receiver.budget} colour={receiver.cost > receiver.budget ? "var(--warn)" : undefined} />
        <span className="muted">budget {cost(receiver.budget)}</span>
      </div>
      {receiver.shed.length > 0 && <Notice>Shed for now: {receiver.shed.join(", ")}. Raise overhead_budget to keep it.</Notice>}
      {set.isError && <Failure error={set.error} />}
      <table className="groups">
        <thead>
          <tr>
            <th>Group</th>
            <th>Gives</th>
            <th>State</th>
            <th className="number">Cost</th>
            <th className="number">Switch</th>
          </tr>
        </thead>
        <tbody>
          {receiver.groups.map(({ name, attached, why, cost: share, setting }) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td className="muted">{GIVES.get(name)}</td>
              <td>
                {attached ? <span className="live">attached</span> : <span className="tag">detached</span>}{" "}
                <span className="muted">{why}</span>
              </td>
              <td className="number">{cost(share)}</td>
              <td className="number">
                {name === "scheduler" ? (
                  <span className="muted">always on</span>
                ) : (
                  <Choice
                    label={`Switch ${name}`}
                    value={setting}
                    options={SETTINGS}
                    disabled={disabled}
                    onChange={(to) => set.mutate({ group: name, setting: to })}
                  />
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}
