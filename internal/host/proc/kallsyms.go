package proc

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"strconv"
)

// KernelFunction is a function of the kernel or of a module. Its slices are good only
// during the call that it is passed to.
type KernelFunction struct {
	// Address is 0 where the kernel hides it.
	Address uint64
	Name    []byte
	// Module is in brackets, as in "[ext4]". It is empty for the kernel's own functions.
	Module []byte
}

// KernelFunctions calls visit with each function in /proc/kallsyms, until visit returns false.
func KernelFunctions(visit func(KernelFunction) bool) error {
	file, err := os.Open("/proc/kallsyms")
	if err != nil {
		return err
	}
	defer file.Close()
	return parseKernelFunctions(file, visit)
}

func parseKernelFunctions(r io.Reader, visit func(KernelFunction) bool) error {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		digits, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		// The padding before each function has a symbol too.
		if len(rest) < 3 || !bytes.ContainsAny(rest[:1], "tTwW") || bytes.HasPrefix(rest[2:], []byte("__pfx_")) {
			continue
		}
		var f KernelFunction
		f.Address, _ = strconv.ParseUint(string(digits), 16, 64)
		f.Name, f.Module, _ = bytes.Cut(rest[2:], []byte("\t"))
		if len(f.Name) > 0 && !visit(f) {
			break
		}
	}
	return lines.Err()
}
