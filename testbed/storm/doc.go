// Package storm sends one load on one real service through a stock collector or through
// ours, and counts what reaches the back end. The service's SDK keeps every default.
// Its tests ask that ours loses no span that the stock one delivers; testbed/bench
// compares their costs.
package storm
