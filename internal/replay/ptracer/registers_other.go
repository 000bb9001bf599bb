//go:build !amd64

package ptracer

// Start refuses to run here. The rest lets the package compile.
const (
	supported = false
	auditArch = 0
)

var syscallInstruction []byte

// Registers are a stopped thread's, as ptrace lays them out.
type Registers struct{ words [64]uint64 }

func (r *Registers) number() *uint64  { return &r.words[0] }
func (r *Registers) result() *uint64  { return &r.words[0] }
func (r *Registers) pc() *uint64      { return &r.words[0] }
func (r *Registers) stack() uint64    { return 0 }
func (r *Registers) frame() uint64    { return 0 }
func (r *Registers) args() [6]*uint64 { return [6]*uint64{} }
