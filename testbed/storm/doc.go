// Package storm sends one load on one real service through a stock collector or through
// ours, and counts what reaches the back end. The service's SDK keeps every default.
// Its tests ask that ours loses no span that the stock one delivers; testbed/bench
// compares their costs. A [BusyNode] instead asks that slow spans keep their verdicts
// beside the most context switches that the machine can make.
package storm
