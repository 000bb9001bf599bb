package addrspace

import (
	"bytes"
	"strconv"
)

// KernelSymbols is the file that lists the kernel's and its modules'.
const KernelSymbols = "/proc/kallsyms"

// KernelFunction reads a line of that file, without its end. The name is empty unless it is a
// function's. The address is 0 where the kernel hides it, and the module is in brackets, or empty.
func KernelFunction(line []byte) (address uint64, name, module []byte) {
	digits, rest, _ := bytes.Cut(line, []byte(" "))
	// Each function's padding has a symbol too.
	if len(rest) < 3 || !bytes.ContainsAny(rest[:1], "tTwW") || bytes.HasPrefix(rest[2:], []byte("__pfx_")) {
		return 0, nil, nil
	}
	address, _ = strconv.ParseUint(string(digits), 16, 64)
	name, module, _ = bytes.Cut(rest[2:], []byte("\t"))
	return address, name, module
}
