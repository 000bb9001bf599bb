// Package live tests live probes on real C, C++, Go and Python programs.
//
// Each program reads its clock inside and around every call. A probe's readings fall
// between the two, so the tests hold however busy the machine is.
package live
