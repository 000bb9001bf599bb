// Package profiles tests the profiler on programs whose profiles are known, in each runtime.
package profiles
