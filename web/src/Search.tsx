import { Search as Glass } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { queries } from "./api";
import { CAUSES } from "./causes";
import { NAMES, shared } from "./filter";
import type { GetOverviewResponse } from "./gen/underspan/v1/dashboard_pb";
import { currentRoute, go, link, traceLink } from "./route";

type Key = keyof typeof NAMES;

/** choicesFor offers the known names that contain the typed text, and then that text as a filter of each kind. */
function choicesFor(text: string) {
  const overviews = queries.getQueriesData<GetOverviewResponse>({ queryKey: ["overview"] }).flatMap(([, o]) => o ?? []);
  const tallies = overviews.flatMap((o) => [...o.culprits, ...o.operations, ...o.businessEvents]);
  const known: [Key, string[]][] = [
    ["culprit", tallies.map((t) => t.culprit)],
    ["service", tallies.map((t) => t.service)],
    ["cause", [...CAUSES.keys()]],
    ["name", tallies.map((t) => t.name)],
    ["event", tallies.map((t) => t.businessEvent)],
  ];
  const found = known.flatMap(([key, names]) =>
    [...new Set(names)].filter((name) => name.toLowerCase().includes(text.toLowerCase())).map((name) => [key, name] as const),
  );
  const plain = (["id", "service", "culprit", "name", "host"] as const).filter(
    (key) => !found.some(([k, name]) => k === key && name === text),
  );
  const params = shared(currentRoute().params);
  const filters = [...found.slice(0, 7), ...plain.map((key) => [key, text] as const)].map(([key, value]) => ({
    kind: NAMES[key],
    value,
    to: link("/", key === "id" ? { id: value, last: "all" } : { ...params, [key]: value }),
  }));
  const isTrace = /^([0-9a-f]{16}){1,2}$/i.test(text);
  return isTrace ? [{ kind: "Trace", value: text, to: traceLink({ traceId: text.toLowerCase().padStart(32, "0") }) }, ...filters] : filters;
}

export function Search() {
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const choices = text.trim() ? choicesFor(text.trim()) : [];
  useEffect(() => {
    const focus = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  const choose = (to?: string) => {
    setText("");
    input.current?.blur();
    if (to) go(to);
  };
  return (
    <div className="search">
      <Glass size={15} />
      <input
        ref={input}
        role="combobox"
        aria-label="Search"
        aria-expanded={choices.length > 0}
        aria-controls="choices"
        aria-activedescendant={choices.length > 0 ? `choice-${active}` : undefined}
        placeholder="Service, cause, culprit, trace id or business id"
        maxLength={4096}
        spellCheck={false}
        value={text}
        onChange={(event) => {
          setText(event.target.value);
          setActive(0);
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter") choose(choices[active]?.to);
          else if (event.key === "Escape") choose();
          else if (choices.length > 0 && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
            event.preventDefault();
            setActive((active + (event.key === "ArrowUp" ? choices.length - 1 : 1)) % choices.length);
          }
        }}
      />
      <kbd>/</kbd>
      <ul id="choices" role="listbox" aria-label="Search as" hidden={choices.length === 0}>
        {choices.map((choice, i) => (
          <li key={choice.to} id={`choice-${i}`} role="option" aria-selected={i === active} onPointerDown={() => choose(choice.to)}>
            <span className="muted">{choice.kind}</span>
            <span className="cut">{choice.value}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}
