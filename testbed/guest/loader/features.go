package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/testbed/guest/inventory"
)

const (
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	request = "GET / HTTP/1.1\r\nHost: guest\r\ntraceparent: 00-" + traceID + "-00f067aa0ba902b7-01\r\n\r\n"
)

// act is the watched process. It naps, and passes a request through three kinds of socket.
func act() error {
	for unix.Nanosleep(&unix.Timespec{Nsec: 300e6}, nil) != nil {
		continue
	}
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM} {
		pair, err := unix.Socketpair(unix.AF_UNIX, kind, 0)
		if err := errors.Join(err, pass(pair[0], pair[1])); err != nil {
			return err
		}
	}
	itself, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	address := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 80}
	return errors.Join(err, unix.Bind(itself, address), unix.Connect(itself, address), pass(itself, itself))
}

// pass also peeks, which must leave no record.
func pass(from, to int) error {
	buffer := make([]byte, 512)
	_, sendErr := unix.Write(from, []byte(request))
	_, _, peekErr := unix.Recvfrom(to, buffer, unix.MSG_PEEK)
	_, err := unix.Read(to, buffer)
	return errors.Join(sendErr, peekErr, err)
}

func tryFeatures() (features []inventory.Feature) {
	add := func(name, note string, err error) {
		features = append(features, inventory.Feature{Name: name, Note: note})
		if err != nil {
			features[len(features)-1].Error = err.Error()
		}
	}
	probes, err := probe.Open(probe.Options{Targets: probe.Targets{Node: true}, Groups: probe.Optional, BufferBytes: 4 << 20, ReadHeaders: true})
	add("self-test", "", err)
	if err != nil {
		return features
	}
	defer probes.Close()
	for _, s := range probes.Statuses {
		add(s.Group.Name, s.Note, s.Err)
	}
	if reads := probe.InterruptReads(); reads.Safe {
		add("tick sampling", reads.Reason, nil)
	} else {
		add("tick sampling", "", errors.New(reads.Reason))
	}
	add("a known process", "", watch(probes))
	return features
}

// watch compares the records of a process with what it did.
func watch(probes *probe.Probes) error {
	subject := exec.Command("/init", "subject")
	subject.Stderr = os.Stderr
	if err := subject.Run(); err != nil {
		return err
	}
	var naps, sent, received int
	_, err := probes.Drain(func(c timeline.Chunk) {
		for r, rest, err := record.Next(c.Records); err == nil; r, rest, err = record.Next(rest) {
			switch {
			case r.PID() != record.PID(subject.Process.Pid):
			case r.Type() == record.TypeWait && (record.Wait{Record: r}).Syscall() == unix.SYS_NANOSLEEP && r.End().Sub(r.Start()) > 200e6:
				naps++
			case r.Type() != record.TypeTransfer || !strings.Contains(string(r), traceID):
			case record.Transfer{Record: r}.IsSend():
				sent++
			default:
				received++
			}
		}
	})
	if err == nil && (naps == 0 || sent != 3 || received != 3) {
		err = fmt.Errorf("a nap and 3 requests left %d naps, %d sends and %d receives", naps, sent, received)
	}
	return err
}
