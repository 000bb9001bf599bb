// Package compare says what grew from one set of spans to another, by how much,
// and how sure that is.
//
// Latencies are skewed, neighbours in time resemble each other, and one comparison
// asks hundreds of questions. Each of these makes a textbook test raise false alarms, so:
//
//   - Spans are compared only with those of their own operation. Totals weigh each
//     operation by its count after, so a new mix of traffic is no change.
//   - Each side is cut into twenty stretches of time. Where the stretches differ by more than
//     their spans would suggest, the error is taken from the stretches: one hiccup counts once.
//   - A mean's error is the larger of Welch's and the pooled one, since a small sample
//     that missed the tail understates its own.
//   - Quantiles are bounded by order statistics, which assume no distribution.
//   - Intervals are widened, after Bonferroni, to hold all at once: those of all the
//     latencies, those of all the operations' parts, and those of the totals.
//
// Most healthy spans have only their durations, and a sample of traces has states too.
// estimate.go says how the states of all spans are estimated from that sample, and usual.go how causes are
// compared when healthy spans have no verdict.
//
// What moves a whole run, such as a slower machine, is a change like any other.
package compare
