import type { ReactNode } from "react";

export function Card(props: { title: string; hint?: ReactNode; tools?: ReactNode; className?: string; children: ReactNode }) {
  return (
    <section className={`card ${props.className ?? ""}`} aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.hint && <span className="muted hint">{props.hint}</span>}
        {props.tools && <div className="tools">{props.tools}</div>}
      </header>
      {props.children}
    </section>
  );
}

export function Figure({ label, value, note }: { label: string; value: string; note?: string }) {
  return (
    <div className="figure">
      <dt>{label}</dt>
      <dd>
        <b>{value}</b>
        {note && <span className="muted">{note}</span>}
      </dd>
    </div>
  );
}
