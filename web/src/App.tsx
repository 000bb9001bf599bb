import { Code } from "@connectrpc/connect";
import { Moon, Sun } from "lucide-react";
import { Component, useEffect, useLayoutEffect, useState, type ReactNode } from "react";
import { codeOf, useSettings } from "./api";
import { Compare } from "./compare/Compare";
import { badTime, shared } from "./filter";
import { Health } from "./health/Health";
import { Overview } from "./overview/Overview";
import { Replay } from "./replay/Replay";
import { link, useRoute, type Params } from "./route";
import { Search } from "./Search";
import { SignIn } from "./SignIn";
import { Trace } from "./trace/Trace";
import { Empty } from "./ui/States";

const PAGES = new Map([
  ["/", "Overview"],
  ["/compare", "Compare"],
  ["/replay", "Replay"],
  ["/health", "Health"],
]);

export function App() {
  const { path, params } = useRoute();
  const settings = useSettings();
  const locked = settings.isError && codeOf(settings.error) === Code.Unauthenticated;
  useEffect(() => {
    document.title = `${PAGES.get(path) ?? "Trace"} · Underspan`;
    scrollTo(0, 0);
  }, [path]);
  return (
    <>
      <header className="top">
        <a className="brand" href="#/">
          <img src="icon.svg" alt="" width={22} height={22} />
          Underspan
        </a>
        <nav aria-label="Pages">
          {[...PAGES].map(([to, name]) => (
            <a
              key={to}
              href={link(to, to === "/" || to === "/compare" ? shared(params) : {})}
              aria-current={to === path ? "page" : undefined}
            >
              {name}
            </a>
          ))}
        </nav>
        <Search />
        <Theme />
      </header>
      <main>
        <Boundary key={path}>{locked ? <SignIn /> : <Page path={path} params={params} />}</Boundary>
      </main>
      <footer>
        <a href="licences.txt">Third-party licences</a>
      </footer>
    </>
  );
}

function Page({ path, params }: { path: string; params: Params }) {
  const bad = badTime(params);
  if (bad) {
    return (
      <Empty title={`The address has a bad "${bad}"`}>
        It may have been cut short. <a href={link(path)}>Start afresh</a>.
      </Empty>
    );
  }
  if (path === "/") return <Overview params={params} />;
  if (path === "/compare") return <Compare params={params} />;
  if (path === "/replay") return <Replay params={params} />;
  if (path === "/health") return <Health />;
  if (path.startsWith("/trace/")) return <Trace id={path.slice("/trace/".length)} chosen={params.span} />;
  return (
    <Empty title="There is no such page">
      Go to <a href="#/">the overview</a>.
    </Empty>
  );
}

function Theme() {
  const [theme, setTheme] = useState(
    () => localStorage.getItem("underspan.theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"),
  );
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  const other = theme === "dark" ? "light" : "dark";
  const flip = () => {
    localStorage.setItem("underspan.theme", other);
    setTheme(other);
  };
  return (
    <button className="icon" aria-label={`Use the ${other} theme`} title={`Use the ${other} theme`} onClick={flip}>
      {theme === "dark" ? <Sun size={17} /> : <Moon size={17} />}
    </button>
  );
}

class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};
  static getDerivedStateFromError = (error: Error) => ({ error });
  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty title="This page could not be drawn">
        {this.state.error.message}. Reload it, or use <code>underspan explain --store</code> at a terminal.
      </Empty>
    );
  }
}
