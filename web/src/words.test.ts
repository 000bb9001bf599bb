import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CAUSES, STATES } from "./causes";
import { badTime, durationOf } from "./filter";
import { duration, percent } from "./format";

test("the causes and their states are the collector's", () => {
  const source = readFileSync(new URL("../../internal/model/cause/cause.go", import.meta.url), "utf8");
  const theirs = [...source.matchAll(/\{"([a-z._]+)", (\w+)\}/g)].map(([, cause, state = ""]) => [
    cause,
    state.toLowerCase().replace("asleep", "sleep"),
  ]);
  expect(Object.fromEntries([...CAUSES].map(([cause, { state }]) => [cause, state]))).toEqual(Object.fromEntries(theirs));
  expect(new Set(STATES.keys())).toEqual(new Set(theirs.map(([, state]) => state)));
});

test("a figure keeps three digits, and never rounds to none or all", () => {
  expect([0, 0.0004, 0.25, 999.7, 90_000, 150_000].map(duration)).toEqual(["0", "400 ns", "250 µs", "1 s", "90 s", "2.5 min"]);
  expect([0, 0.00001, 0.5, 0.999, 1].map(percent)).toEqual(["0%", "<0.01%", "50%", ">99%", "100%"]);
});

test("an address's times are numbers within reach", () => {
  for (const from of ["x", "-1", "1e99", "NaN"]) expect(badTime({ from })).toBe("from");
  expect([badTime({ last: "constructor" }), badTime({ from: "0", min: "0.125", last: "1h" })]).toEqual(["last", undefined]);
  expect(durationOf(1250.5)).toEqual({ seconds: 1n, nanos: 250_500_000 });
});
