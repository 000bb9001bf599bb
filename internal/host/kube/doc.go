// Package kube knows the pods of one Kubernetes node, and which processes are theirs.
//
// The API server tells which pods there are, and each process tells its own pod, in
// /proc/PID/cgroup. So no cgroup's path is ever guessed, no cgroup file system is mounted,
// and a process can be placed while the API server is down.
package kube
