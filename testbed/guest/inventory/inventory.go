// Package inventory is what the loader finds in a guest and tells the host.
package inventory

// Prefix begins the line of the console that holds an Inventory, as JSON.
const Prefix = "inventory: "

// Inventory says which programs and features one kernel accepted.
type Inventory struct {
	Release  string
	Programs []Program
	// Features are there only if they were asked for.
	Features []Feature
}

// Program is the result of loading and attaching one BPF program.
type Program struct {
	Object, Name string
	// Second is set if the program is from the object's fallback build.
	Second bool
	// Walked counts the instructions that the verifier processed.
	Walked int
	Error  string
}

// Feature is something that was tried as the collector does it.
type Feature struct {
	Name, Note, Error string
}
