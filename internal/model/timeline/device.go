package timeline

import "github.com/underspan/underspan/internal/model/record"

// maxDevices is far more than a node has. Requests to further ones are not listed.
const maxDevices = 1024

// Requests lists the requests that a block device completed: all those of watched processes, and
// those of others while a watched process waited for the device.
func (t *Timeline) Requests(device string) Records {
	if x := t.devices[device]; x != nil {
		return Records{*x, t}
	}
	return Records{}
}

func (t *Timeline) addBlock(b record.Block) {
	var e entry
	// A request can complete after its thread has gone.
	if thread := t.threads[b.TID()]; thread != nil && b.TID() != 0 {
		e = t.addRecord(thread, &thread.blocks, b.Record)
	} else {
		e = t.node.store(b.Record, 0)
	}
	t.blocks[e.block].owner.usesDevices = true
	device := b.Device()
	if t.devices[device] == nil && len(t.devices) < maxDevices {
		t.devices[device] = new(index)
	}
	if x := t.devices[device]; x != nil {
		t.addEntry(x, e)
	}
}
