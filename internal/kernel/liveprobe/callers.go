package liveprobe

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"

	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/codeflow"
	"github.com/underspan/underspan/internal/host/elffile"
)

const maxDirectCallers, maxCallers = 64, 256

// callers probes the instructions to which a function returns, if the function may leave by a tail
// call or could not be decoded. The callers in its own file are probed from the start, and the
// kernel reports any other at its first call.
type callers struct {
	process          *addrspace.Process
	watched, refused int
}

// directCallers returns the addresses, in the process, to which the calls of some functions from
// their own file return.
func (f found) directCallers(o *elffile.Object, functions []elffile.Function) (addresses []uint64) {
	const maxSearches = 4
	for _, function := range functions[:min(len(functions), maxSearches)] {
		for _, resume := range o.Resumes(f.all, function.Address, maxDirectCallers) {
			offset, err := o.Offset(resume)
			if address, mapped := f.file.Address(offset); err == nil && mapped && len(addresses) < maxDirectCallers {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func (c *callers) learn(s *session) error {
	var addresses []uint64
	for {
		var address uint64
		if err := s.Maps[programsMapNewCallers].LookupAndDelete(nil, &address); errors.Is(err, ebpf.ErrKeyNotExist) {
			c.watch(s, addresses)
			return nil
		} else if err != nil {
			return err
		}
		addresses = append(addresses, address)
	}
}

func (c *callers) watch(s *session, addresses []uint64) {
	if len(addresses) == 0 {
		return
	}
	files, _ := c.process.Files() // a process that has just exited has none
	c.refused += len(addresses)
	for _, file := range files {
		var sites []site
		var taken []uint64
		for _, address := range addresses {
			if offset, ok := file.Offset(address); ok && c.watched+len(sites) < maxCallers && followsCall(file, offset) && probeable(file, offset) {
				sites, taken = append(sites, site{offset: offset, cookie: roleResume}), append(taken, address)
			}
		}
		c.attach(s, file, sites, taken)
	}
}

// attach probes some sites. If the kernel refuses the set, attach bisects it, to keep all but the
// instruction at fault.
func (c *callers) attach(s *session, file *addrspace.File, sites []site, addresses []uint64) {
	half := len(sites) / 2
	if (attachesMany() || half == 0) && s.uprobes(programsProgOnInstruction, file, sites) == nil {
		c.watched, c.refused = c.watched+len(sites), c.refused-len(sites)
		for _, address := range addresses {
			// The map is full only if there are more callers than can be watched.
			_ = s.Maps[programsMapCallers].Put(address, uint8(1))
		}
	} else if half > 0 {
		c.attach(s, file, sites[:half], addresses[:half])
		c.attach(s, file, sites[half:], addresses[half:])
	}
}

// followsCall reports whether a call instruction ends at an offset. A return address that was read
// from the stack must be checked so before it is probed.
func followsCall(file *addrspace.File, offset uint64) bool {
	var before [8]byte
	o, err := file.Object()
	if err == nil {
		_, err = file.ReadAt(before[:], int64(offset)-int64(len(before)))
	}
	return err == nil && codeflow.FollowsCall(o.Machine, before[:])
}

// note explains calls that were not seen to end.
func (c *callers) note() string {
	const why = "the function may leave by a jump; such a call is timed only once its caller has been seen"
	if c.refused == 0 {
		return why
	}
	return fmt.Sprintf("%s, and %d callers cannot be probed (JIT code, an unfit instruction, or over %d of them)", why, c.refused, maxCallers)
}
