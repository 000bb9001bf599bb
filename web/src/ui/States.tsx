import { Code, ConnectError } from "@connectrpc/connect";
import type { UseQueryResult } from "@tanstack/react-query";
import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

export function Empty({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="empty">
      <h3>{title}</h3>
      <div>{children}</div>
    </div>
  );
}

export function Notice({ children }: { children: ReactNode }) {
  return (
    <p className="notice" role="status">
      <TriangleAlert size={15} />
      <span>{children}</span>
    </p>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <div className="empty" role="status">
      <span className="spinner" />
      <div>{what}…</div>
    </div>
  );
}

const ADVICE = new Map([
  [Code.Unavailable, "See that the collector and its store are running."],
  [Code.Unknown, "See that the collector is still running, and can be reached from here."],
  [Code.DeadlineExceeded, "Choose a shorter time, or one service."],
  [Code.Unauthenticated, "Reload the page to sign in."],
]);

export function Failure({ error, retry }: { error: unknown; retry?: () => unknown }) {
  const { code, rawMessage } = ConnectError.from(error);
  return (
    <div className="notice failure" role="alert">
      <TriangleAlert size={15} />
      <span>
        <span className="sentence">{rawMessage}.</span> {ADVICE.get(code)}
      </span>
      {retry && (
        <button className="button" onClick={() => void retry()}>
          Try again
        </button>
      )}
    </div>
  );
}

/** Loaded draws a query's answer. If a refresh fails, the last answer stays, under the reason. */
export function Loaded<T>({ query, what, children }: { query: UseQueryResult<T>; what: string; children: (data: T) => ReactNode }) {
  return (
    <>
      {query.isError && <Failure error={query.error} retry={query.refetch} />}
      {query.data === undefined ? query.isPending && <Loading what={what} /> : children(query.data)}
    </>
  );
}
