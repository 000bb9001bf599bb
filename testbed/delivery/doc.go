// Package delivery tests that explaining costs no span its way into a back end with a limit, and
// changes no metric that is made of spans.
package delivery
