import "@fontsource-variable/inter/wght.css";
import { noop, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { queries, takeTokenFromAddress } from "./api";
import { App } from "./App";
import { badTime } from "./filter";
import { overviewQuery } from "./overview/data";
import { currentRoute } from "./route";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/pages.css";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);
// Ask for the overview at once, so that the store works on it while the browser sets up the page.
const { path, params } = currentRoute();
if (path === "/" && !badTime(params)) queries.query(overviewQuery(params)).catch(noop); // the page shows a failure
const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <StrictMode>
      <QueryClientProvider client={queries}>
        <App />
      </QueryClientProvider>
    </StrictMode>,
  );
}
