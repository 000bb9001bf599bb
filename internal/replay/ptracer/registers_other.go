//go:build !amd64

package ptracer

// Start refuses to run here. The rest lets the package compile.
const (
	supported = false
	auditArch = 0
)

var syscallInstruction []byte

type registers struct{ words [64]uint64 }

func (r *registers) number() *uint64  { return &r.words[0] }
func (r *registers) result() *uint64  { return &r.words[0] }
func (r *registers) pc() *uint64      { return &r.words[0] }
func (r *registers) stack() uint64    { return 0 }
func (r *registers) frame() uint64    { return 0 }
func (r *registers) args() [6]*uint64 { return [6]*uint64{} }
