// Package inventory is what the loader finds in a guest and tells the host.
package inventory

// Prefix begins the line of the console that holds an Inventory, as JSON.
const Prefix = "inventory: "

// Inventory is what one kernel took.
type Inventory struct {
	Release  string
	Programs []Program
	// Features are there only if they were asked for.
	Features []Feature
}

// Program is one, as it was loaded and attached.
type Program struct {
	Object, Name string
	// Second is set if it is from the object's second build.
	Second bool
	// Walked counts the instructions that the verifier did.
	Walked int
	Error  string
}

// Feature is something that was tried as the collector does it.
type Feature struct {
	Name, Note, Error string
}
