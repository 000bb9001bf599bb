// The names of docs/attributes.md, with their words and colours. A cause has a shade of its state's colour.

export const STATES = new Map([
  ["user", "On a CPU, in its own code"],
  ["system", "On a CPU, in the kernel"],
  ["runqueue", "Waiting for a CPU"],
  ["throttled", "Throttled or stopped"],
  ["disk", "Waiting for a disk"],
  ["memory", "Waiting for memory"],
  ["lock", "Waiting for a lock"],
  ["network", "Waiting for the network"],
  ["pipe", "Waiting for a pipe"],
  ["sleep", "Asleep on its own timer"],
  ["child", "Waiting for a child process"],
  ["runtime", "Held up by its runtime"],
  ["unattributed", "Not known"],
]);

export const CAUSES = new Map<string, { title: string; state: string; shade?: string }>([
  ["cpu.user", { title: "Computation", state: "user" }],
  ["cpu.syscall", { title: "Costly syscalls", state: "system" }],
  ["cpu.contention", { title: "Contention for the CPU", state: "runqueue" }],
  ["cpu.throttled", { title: "CPU throttling", state: "throttled" }],
  ["cpu.steal", { title: "CPU stolen by the hypervisor", state: "runqueue", shade: "black 25%" }],
  ["disk.io", { title: "Slow disk I/O", state: "disk", shade: "white 35%" }],
  ["disk.sync", { title: "Slow disk syncs", state: "disk" }],
  ["memory.fault", { title: "Page faults", state: "memory" }],
  ["memory.reclaim", { title: "Memory reclaim", state: "memory", shade: "white 35%" }],
  ["lock.futex", { title: "A contended lock", state: "lock", shade: "white 35%" }],
  ["lock.file", { title: "A held file lock", state: "lock" }],
  ["lock.kernel", { title: "A contended kernel lock", state: "lock", shade: "black 22%" }],
  ["net.peer", { title: "A slow peer", state: "network" }],
  ["net.retransmit", { title: "TCP retransmits", state: "network", shade: "black 25%" }],
  ["net.connect", { title: "Slow connects", state: "network", shade: "white 25%" }],
  ["net.accept_queue", { title: "A full accept queue", state: "network", shade: "var(--child) 50%" }],
  ["net.backpressure", { title: "Network backpressure", state: "network", shade: "var(--system) 40%" }],
  ["net.dns", { title: "Slow DNS", state: "network", shade: "white 55%" }],
  ["net.nagle", { title: "Nagle's delay", state: "network", shade: "gray 55%" }],
  ["pipe.backpressure", { title: "A stalled pipe", state: "pipe" }],
  ["process.child", { title: "A slow child process", state: "child" }],
  ["process.stopped", { title: "A stopped process", state: "throttled", shade: "black 25%" }],
  ["runtime.gc", { title: "Garbage collection", state: "runtime" }],
  ["runtime.scheduler", { title: "A busy runtime scheduler", state: "runtime", shade: "black 18%" }],
  ["sleep", { title: "Sleeping", state: "sleep" }],
  ["unknown", { title: "An unknown cause", state: "unattributed" }],
]);

export const titleOf = (cause: string) => CAUSES.get(cause)?.title ?? cause;
export const stateOf = (cause: string) => CAUSES.get(cause)?.state ?? "unattributed";
export const stateColour = (state: string) => `var(--${STATES.has(state) ? state : "unattributed"})`;

export function causeColour(cause: string) {
  const base = stateColour(stateOf(cause));
  const shade = CAUSES.get(cause)?.shade;
  return shade ? `color-mix(in oklab, ${base}, ${shade})` : base;
}

export const UNEXPLAINED = new Map([
  ["no_probes", "There was no timeline, or the kill switch was thrown. Run underspan doctor on its node."],
  ["not_watched", "Its process is no target, or could not be identified. Widen the ebpf receiver's targets."],
  ["remote", "It came from another node. Send spans to their own node's collector."],
  ["expired", "It lay outside the timeline. Raise causal's memory.limit_mib, and put causal before any sampler."],
  ["gap", "Kernel records were lost or late, or the clock was stepped. Raise the ebpf receiver's buffer_kib."],
  ["ambiguous", "The evidence fits several threads, or singles out no cause."],
  ["shed", "Its detail was left out for its cost. Raise the ebpf receiver's overhead_budget."],
]);
