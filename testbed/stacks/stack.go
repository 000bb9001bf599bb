package stacks

import (
	"fmt"
	"slices"
)

// Stack is a framework with its usual pool and clients, as one of the services in services/.
type Stack struct {
	Name string
	// Runtime is its folder in services/.
	Runtime string
	// HeldOut stacks are kept out of all tuning, so that their figures say how an unseen framework fares.
	HeldOut bool

	// MayBeUnknown stacks are of runtimes whose verdicts need only be right or unknown.
	MayBeUnknown bool
	// hasLoop says that handlers run on an event loop, so that one which computes holds up others.
	hasLoop bool
	// handsOff says that any of a request's work may be done on another thread than the one that began its span.
	handsOff bool
	// workers are the numbers of request threads with which it suffers a full worker queue.
	workers []int
	// prepares says that its driver names prepared statements, which PgBouncer before 1.21 carries only in session mode.
	prepares bool
}

// Stacks are all the stacks, the held-out ones last.
var Stacks = []Stack{
	{Name: "spring", Runtime: "java", workers: []int{4}, prepares: true},
	{Name: "spring-virtual", Runtime: "java", prepares: true},
	{Name: "webflux", Runtime: "java", hasLoop: true, handsOff: true, prepares: true},
	{Name: "django", Runtime: "python", workers: []int{4, 1}},
	{Name: "fastapi", Runtime: "python", hasLoop: true, prepares: true},
	{Name: "fastapi-def", Runtime: "python", handsOff: true, workers: []int{4}, prepares: true},
	{Name: "express", Runtime: "node", hasLoop: true},
	{Name: "go", Runtime: "go", prepares: true},

	{Name: "puma", Runtime: "ruby", MayBeUnknown: true, workers: []int{4}},
	{Name: "php-fpm", Runtime: "php", MayBeUnknown: true, workers: []int{4}},
	{Name: "dotnet", Runtime: "dotnet", MayBeUnknown: true, handsOff: true},
	{Name: "tokio", Runtime: "rust", MayBeUnknown: true, handsOff: true, prepares: true},
	{Name: "vertx", Runtime: "java", HeldOut: true, hasLoop: true, handsOff: true, prepares: true},
	{Name: "aiohttp", Runtime: "python", HeldOut: true, hasLoop: true, prepares: true},
	{Name: "fastify", Runtime: "node", HeldOut: true, hasLoop: true},
	{Name: "gin", Runtime: "go", HeldOut: true, prepares: true},
}

// ChooseStacks returns the named stacks, or all if none is named. The held-out ones must be asked for with heldOut.
func ChooseStacks(names []string, heldOut bool) ([]Stack, error) {
	for _, name := range names {
		s, err := stackNamed(name)
		if err != nil {
			return nil, err
		}
		if s.HeldOut && !heldOut {
			return nil, fmt.Errorf("the stack %s is held out, and needs -held-out", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(Stacks), func(s Stack) bool {
		return s.HeldOut && !heldOut || len(names) > 0 && !slices.Contains(names, s.Name)
	}), nil
}

func stackNamed(name string) (Stack, error) {
	i := slices.IndexFunc(Stacks, func(s Stack) bool { return s.Name == name })
	if i < 0 {
		return Stack{}, fmt.Errorf("there is no stack %q", name)
	}
	return Stacks[i], nil
}
