// Command stacks measures the accuracy of verdicts on real frameworks, live or from saved takes. It exits with status 1
// if a bound is missed, and 2 if it could not measure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/underspan/underspan/testbed/stacks"
)

var (
	stackNames    = flag.String("stacks", "", "only these stacks, separated by commas")
	incidentNames = flag.String("incidents", "", "only these incidents, separated by commas")
	heldOut       = flag.Bool("held-out", false, "include the stacks that are kept out of tuning")
	collector     = flag.String("collector", "", "the collector's `program` (default bin/underspan-core)")
	save          = flag.String("save", "", "also write a take of each stack into this `directory`")
	from          = flag.String("from", "", "run nothing, and explain the takes in this `directory` with the processor in this command")
	verbose       = flag.Bool("v", false, "list the verdicts that are not right")
	markdown      = flag.Bool("markdown", false, "write the tables for the docs")
)

func main() {
	flag.Parse()
	misses, err := measure()
	for _, miss := range misses {
		fmt.Fprintln(os.Stderr, "missed:", miss)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "stacks:", err)
		os.Exit(2)
	}
	if len(misses) > 0 {
		os.Exit(1)
	}
}

func measure() (misses []string, err error) {
	o := stacks.Options{Collector: *collector, Save: *save, Progress: os.Stderr}
	var noStack, noIncident error
	o.Stacks, noStack = stacks.ChooseStacks(list(*stackNames), *heldOut)
	o.Incidents, noIncident = stacks.ChooseIncidents(list(*incidentNames))
	var outcomes []stacks.Outcome
	switch err = errors.Join(noStack, noIncident); {
	case err != nil:
	case flag.NArg() > 0:
		err = fmt.Errorf("%q is not a flag", flag.Arg(0))
	case *from != "" && (*save != "" || *collector != ""):
		err = errors.New("-from runs no collector, so it takes neither -save nor -collector")
	case *from != "":
		outcomes, err = explainTakes(o.Stacks)
	case os.Geteuid() != 0:
		err = errors.New("a live run needs root")
	default:
		outcomes, err = stacks.Run(o)
	}
	if err != nil && len(outcomes) == 0 {
		return nil, err
	}
	score, gradeErr := stacks.Grade(outcomes, o.Incidents)
	return score.Misses(), errors.Join(err, gradeErr, report(score))
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

// explainTakes passes over a stack that has no take, unless it was asked for by name.
func explainTakes(chosen []stacks.Stack) (outcomes []stacks.Outcome, err error) {
	for _, s := range chosen {
		take, err := stacks.LoadTake(*from, s.Name)
		if errors.Is(err, os.ErrNotExist) && *stackNames == "" {
			continue
		} else if err != nil {
			return nil, err
		}
		outcome, err := take.Explain(context.Background())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
		outcomes = append(outcomes, outcome)
	}
	if len(outcomes) == 0 {
		return nil, fmt.Errorf("%s has no take", *from)
	}
	return outcomes, nil
}

func report(score stacks.Score) error {
	if *verbose {
		score.WriteVerdicts(os.Stdout)
		fmt.Println()
	}
	if *markdown {
		score.WriteMarkdown(os.Stdout)
		return nil
	}
	return score.WriteTables(os.Stdout)
}
