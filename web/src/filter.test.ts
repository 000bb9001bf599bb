import { expect, test } from "vitest";
import { badTime, durationOf } from "./filter";

test("an address's times are numbers within reach", () => {
  for (const from of ["x", "-1", "1e99", "NaN"]) expect(badTime({ from })).toBe("from");
  expect([badTime({ last: "constructor" }), badTime({ from: "0", min: "0.125", last: "1h" })]).toEqual(["last", undefined]);
  expect(durationOf(1250.5)).toEqual({ seconds: 1n, nanos: 250_500_000 });
});
