// Package top shows, with no spans, where the threads of some processes spend their
// time, and what they are still waiting for.
//
// A [Watch] drains probes of its own into a timeline, and cuts that into frames.
// What finished in a frame is judged as a span would be; what is still open is
// left to package openwait.
package top
