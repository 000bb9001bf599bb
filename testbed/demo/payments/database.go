package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// database is a connection to ledgerdb. The service starts it and its backup, so
// that whoever watches the service's descendants sees them too.
type database struct {
	mu       sync.Mutex
	conn     net.Conn
	answers  *bufio.Reader
	programs []*exec.Cmd
}

func startDatabase(table, disk string) (*database, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	d := &database{}
	// Dialling first means that the database's accept never has to wait.
	d.conn, err = net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	d.answers = bufio.NewReader(d.conn)
	if err := errors.Join(d.start("ledgerdb", []*os.File{socket}, table), d.start("backup", nil, table, disk)); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// start runs a program that lies beside this one, and does not outlive it.
func (d *database) start(name string, files []*os.File, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program := exec.Command(filepath.Join(filepath.Dir(self), name), args...)
	program.Stdout, program.Stderr, program.ExtraFiles = os.Stdout, os.Stderr, files
	program.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := program.Start(); err != nil {
		return err
	}
	d.programs = append(d.programs, program)
	return nil
}

func (d *database) insert(entry string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := fmt.Fprintln(d.conn, entry); err != nil {
		return err
	}
	_, err := d.answers.ReadString('\n')
	return err
}

func (d *database) close() {
	for _, program := range d.programs {
		_ = program.Process.Kill()
		_ = program.Wait() // reports the kill
	}
	_ = d.conn.Close()
}
