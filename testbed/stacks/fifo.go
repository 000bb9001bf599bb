package stacks

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// slowFIFO makes a FIFO that gives its reader a line, some time after the reader has opened it.
func slowFIFO(path string, delay time.Duration) (remove func() error, err error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	written := make(chan error, 1)
	go func() {
		fifo, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			time.Sleep(delay)
			_, err = fifo.WriteString("done\n")
			err = errors.Join(err, fifo.Close())
		}
		written <- err
	}()
	return func() error {
		// If no reader came, the writer still waits for one.
		reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		return errors.Join(<-written, reader.Close(), os.Remove(path))
	}, nil
}
