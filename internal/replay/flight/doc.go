// Package flight is the flight recorder. It keeps the last seconds of what chosen
// services sent and received, and saves them as a recording when something goes wrong.
//
// A replay starts the service afresh, so the window alone is not enough: the new process
// logs in and prepares its statements again. Those exchanges are kept apart, however
// long ago they were, and so are the addresses that names resolved to.
//
// The files named programs_* are built from bpf/flight by `make generate`.
package flight
