package elffile

import (
	"debug/elf"
	"errors"

	"github.com/underspan/underspan/internal/host/codeflow"
)

const maxFunctionBytes, maxDecodedBytes = 16 << 20, 64 << 20

// Flow decodes a function.
func (o *Object) Flow(f Function) (codeflow.Flow, error) {
	if f.Size == 0 || f.Size > maxFunctionBytes {
		return codeflow.Flow{}, errors.New("its symbol gives no usable size")
	}
	o.decoded += f.Size
	if o.decoded > maxDecodedBytes {
		return codeflow.Flow{}, errors.New("too much of its file has been decoded")
	}
	code, err := o.Read(f.Address, f.Size)
	if err != nil {
		return codeflow.Flow{}, err
	}
	return codeflow.Read(o.Machine, code, f.Address)
}

// Resumes gives the addresses to which the functions' direct calls of a target return,
// up to limit of them.
func (o *Object) Resumes(functions []Function, target uint64, limit int) (resumes []uint64) {
	var last uint64
	for _, f := range functions {
		if f.Address == last || f.Size > maxFunctionBytes {
			continue
		}
		last = f.Address
		// Decoding is slow, so only functions whose bytes look like such a call are decoded.
		if code, err := o.Read(f.Address, f.Size); err != nil || !o.mayCall(code, target-f.Address) {
			continue
		}
		decoded, _ := o.Flow(f)
		for _, call := range decoded.Calls {
			if call.Target == target {
				resumes = append(resumes, call.Resume)
				if len(resumes) >= limit {
					return resumes
				}
			}
		}
	}
	return resumes
}

// mayCall reports whether code has the bytes of a call to a distance from its start.
func (o *Object) mayCall(code []byte, distance uint64) bool {
	if o.Machine == elf.EM_AARCH64 {
		for at := 0; at+4 <= len(code); at += 4 {
			if le.Uint32(code[at:]) == 0x94000000|uint32((distance-uint64(at))>>2)&0x3ffffff {
				return true
			}
		}
		return false
	}
	for at := 0; at+5 <= len(code); at++ {
		if code[at] == 0xe8 && le.Uint32(code[at+1:]) == uint32(distance)-uint32(at+5) {
			return true
		}
	}
	return false
}
