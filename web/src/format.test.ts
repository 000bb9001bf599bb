import { expect, test } from "vitest";
import { duration, percent } from "./format";

test("a figure keeps three digits, and never rounds to none or all", () => {
  expect([0, 0.0004, 0.25, 999.7, 90_000, 150_000].map(duration)).toEqual(["0", "400 ns", "250 µs", "1 s", "90 s", "2.5 min"]);
  expect([0, 0.00001, 0.5, 0.999, 1].map(percent)).toEqual(["0%", "<0.01%", "50%", ">99%", "100%"]);
});
