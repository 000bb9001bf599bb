// Package control carries an operator's commands to a running collector. The protocol is HTTP on a
// Unix socket, and the only authentication is the socket's mode: only the collector's own user can
// open it.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	pb "github.com/underspan/underspan/api/underspan/v1"
)

// Directory is where sockets are made, unless a configuration names another.
const Directory = "/run/underspan"

// All stands for every group at once: switching it off is the kill switch.
const All = "all"

// Setting is what an operator wants of a group.
type Setting string

// The settings. Auto leaves a group to the configuration and the governor.
const (
	On   Setting = "on"
	Off  Setting = "off"
	Auto Setting = "auto"
)

// Status is the state of one receiver's probes.
type Status struct {
	// Budget and Cost are shares of the node's CPU.
	Budget float64 `json:"budget"`
	Cost   float64 `json:"cost"`
	// Stopped is set while the kill switch is on. Shed names the details that the governor has
	// turned off to stay within Budget.
	Stopped bool     `json:"stopped"`
	Shed    []string `json:"shed"`
	Groups  []Group  `json:"groups"`
}

// Group is the state of one group of probes.
type Group struct {
	Name     string  `json:"name"`
	Setting  Setting `json:"setting"`
	Attached bool    `json:"attached"`
	Cost     float64 `json:"cost"`
	// Why is the reason that the group is not attached.
	Why string `json:"why,omitempty"`
}

// Controller is the part of an ebpf receiver that the commands act on. Set returns once it has taken effect.
type Controller interface {
	Status() Status
	Set(group string, to Setting) error
	// Save has the flight recorder save the service that a process is part of, or every service if
	// pid is 0.
	Save(pid uint32) ([]*pb.Recording, error)
}

const timeout = time.Minute // loading a group can take long on a slow machine

// Serve listens on a socket in a directory until stop is called.
func Serve(directory, name string, controller Controller) (stop func() error, err error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	for _, dead := range sockets(directory, false) {
		_ = os.Remove(dead) // left by a collector that was killed
	}
	// Create the socket in a private directory, so that nobody else can connect before its mode is
	// set.
	private, err := os.MkdirTemp(directory, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	draft, path := filepath.Join(private, "s"), filepath.Join(directory, name+".sock")
	listener, err := net.Listen("unix", draft)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(draft, 0o600), os.Link(draft, path)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	mux := http.NewServeMux()
	status := func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(controller.Status()) }
	mux.HandleFunc("GET /v1/probes", status)
	mux.HandleFunc("PUT /v1/probes/{group}/{setting}", func(w http.ResponseWriter, r *http.Request) {
		if err := controller.Set(r.PathValue("group"), Setting(r.PathValue("setting"))); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		status(w, r)
	})
	mux.HandleFunc("POST /v1/recordings/{pid}", func(w http.ResponseWriter, r *http.Request) {
		var saved []*pb.Recording
		pid, err := strconv.ParseUint(r.PathValue("pid"), 10, 32)
		if err == nil {
			saved, err = controller.Save(uint32(pid))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(saved)
	})
	server, done := &http.Server{Handler: mux, ReadTimeout: timeout}, make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // until Close
	}()
	return func() error {
		err := errors.Join(os.Remove(path), server.Close())
		<-done
		return err
	}, nil
}

// sockets lists the sockets in a directory that have a listener (live), or those that refuse
// connections.
func sockets(directory string, live bool) []string {
	entries, _ := os.ReadDir(directory)
	var paths []string
	for _, entry := range entries {
		if entry.Type() == fs.ModeSocket && strings.HasSuffix(entry.Name(), ".sock") {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		conn, err := net.Dial("unix", path)
		if err == nil {
			_ = conn.Close()
		}
		return errors.Is(err, syscall.ECONNREFUSED) == live
	})
}

// Find returns the sockets of the running receivers in a directory. With a pid, only
// those of that collector.
func Find(directory string, pid int) ([]string, error) {
	if _, err := os.ReadDir(directory); errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: run this as the collector's user", err)
	}
	found := slices.DeleteFunc(sockets(directory, true), func(path string) bool {
		return pid != 0 && !strings.HasPrefix(filepath.Base(path), fmt.Sprint(pid, "-"))
	})
	if len(found) == 0 {
		return nil, fmt.Errorf("no such collector with an ebpf receiver has a socket in %s", directory)
	}
	return found, nil
}

// Ask returns a receiver's status, after setting a group if one is named.
func Ask(ctx context.Context, socket, group string, to Setting) (status Status, err error) {
	method, path := http.MethodGet, "probes"
	if group != "" {
		method, path = http.MethodPut, path+"/"+url.PathEscape(group)+"/"+url.PathEscape(string(to))
	}
	err = call(ctx, socket, method, path, &status)
	return status, err
}

// Save asks a receiver's flight recorder to save the service that a process is part of, or every
// service if pid is 0.
func Save(ctx context.Context, socket string, pid uint32) (saved []*pb.Recording, err error) {
	err = call(ctx, socket, http.MethodPost, fmt.Sprint("recordings/", pid), &saved)
	return saved, err
}

func call(ctx context.Context, socket, method, path string, answer any) error {
	client := http.Client{Timeout: timeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	request, err := http.NewRequestWithContext(ctx, method, "http://underspan/v1/"+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(strings.TrimSpace(string(body)))
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}
