package fallback

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// Cookies emulates the attach cookie, the number that a uprobe passes to its program, on kernels
// before 5.15. Each cookie gets a copy of the program with that number compiled in. On later
// kernels a *Cookies is nil.
type Cookies struct{ spec ebpf.CollectionSpec }

// TakeCookies makes a spec loadable without attach cookies. Call it before loading. The programs
// left in the spec get a random number as their cookie, so that the verifier checks them for every
// value.
func TakeCookies(spec *ebpf.CollectionSpec) *Cookies {
	if !lacks(ebpf.Kprobe, asm.FnGetAttachCookie) {
		return nil
	}
	c := &Cookies{*spec}
	c.spec.Programs = maps.Clone(spec.Programs)
	for name, program := range spec.Programs {
		spec.Programs[name] = withCookie(program, asm.FnGetPrandomU32.Call())
	}
	return c
}

// For returns the program to attach for a cookie below 2^31, and the cookie to attach it with. Any
// copy of the program is added to the loaded collection, and is closed with it.
func (c *Cookies) For(loaded *ebpf.Collection, name string, cookie uint64) (*ebpf.Program, uint64, error) {
	if c == nil {
		return loaded.Programs[name], cookie, nil
	} else if !slices.ContainsFunc(c.spec.Programs[name].Instructions, calls(asm.FnGetAttachCookie)) {
		return loaded.Programs[name], 0, nil
	}
	own := fmt.Sprint(name, "@", cookie)
	if loaded.Programs[own] == nil {
		spec := c.spec
		spec.Programs = map[string]*ebpf.ProgramSpec{own: withCookie(c.spec.Programs[name], asm.Mov.Imm(asm.R0, int32(cookie)))}
		copied, err := ebpf.NewCollectionWithOptions(&spec, ebpf.CollectionOptions{MapReplacements: loaded.Maps})
		if err != nil {
			return nil, 0, err
		}
		loaded.Programs[own] = copied.DetachProgram(own)
		copied.Close()
	}
	return loaded.Programs[own], 0, nil
}

func withCookie(program *ebpf.ProgramSpec, gives asm.Instruction) *ebpf.ProgramSpec {
	program = program.Copy()
	for i, instruction := range program.Instructions {
		if calls(asm.FnGetAttachCookie)(instruction) {
			program.Instructions[i] = gives.WithMetadata(instruction.Metadata)
		}
	}
	return program
}
