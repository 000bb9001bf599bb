import { chromium } from "playwright-core";

/** @param {string} name A variable that testbed/dashboard sets. */
export function given(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run this through \`go test ./testbed/dashboard\``);
  return value;
}

export const launch = () =>
  chromium.launch({
    executablePath: given("CHROMIUM"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });

/** It guards against hangs, and is far above what anything needs. */
export const PATIENCE = 90_000;
