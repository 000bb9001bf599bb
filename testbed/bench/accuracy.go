package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

func accuracy() error {
	tally, err := incidents()
	if err != nil {
		return err
	}
	confidences, err := concurrentRequests()
	if err != nil {
		return err
	}
	calibration(append(confidences, tally.Confidences...))
	return nil
}

// zooAlone fails below the bar, so that a script can hold a change to it.
func zooAlone() error {
	tally, err := incidents()
	if err != nil {
		return err
	}
	calibration(tally.Confidences)
	if !tally.MeetsTheBar() {
		return errors.New("the zoo's verdicts are below the bar")
	}
	return nil
}

// zooShed runs the zoo with all detail shed that the governor can shed short of pauses. A verdict may then
// be short or unknown, but not wrong.
func zooShed() error {
	*keys = zoo.EverythingShed + ", " + *keys
	tally, err := incidents()
	if err != nil {
		return err
	}
	calibration(tally.Confidences)
	if !tally.MeetsTheBarWhenShed() {
		return errors.New("the zoo's verdicts are below the bar for shed detail: " + zoo.BarWhenShed)
	}
	return nil
}

func incidents() (total zoo.Tally, err error) {
	z, err := zoo.Open()
	if err != nil {
		return total, err
	}
	defer func() { err = errors.Join(err, z.Close()) }()
	beside := "beside unrelated load"
	if !*load {
		beside = "with no other load"
	}
	fmt.Printf("Verdicts on the zoo's incidents, in %d rounds %s\n\n", *rounds, beside)
	fmt.Println("| Incident | Slow spans | Right | Short | Other path | Unknown | Wrong root cause | Culprit right | Resource right | Controls blamed |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	var shown []error
	for _, in := range zoo.Incidents {
		if !only.MatchString(in.Name) {
			continue
		}
		var tally zoo.Tally
		spans, failed := z.Run(zoo.Options{Rounds: *rounds, Load: *load, Config: config()}, in.Name)
		if failed == nil {
			tally, failed = in.Tally(spans)
		}
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", in.Name, failed))
			continue
		}
		row(in.Name, tally, func(part, _ int) string { return strconv.Itoa(part) })
		total.Add(tally)
		shown = append(shown, tally.Misses[:min(*misses, len(tally.Misses))]...)
	}
	row("**All**", total, func(part, whole int) string { return fmt.Sprintf("%d (%s)", part, share(part, whole)) })
	fmt.Println("\nShort is a correct start of the chain. Other path is the right root cause by other links.")
	fmt.Println("Culprits and resources are counted among the right chains.")
	fmt.Printf("The bar is %s: %s.\n\n", zoo.Bar, map[bool]string{true: "met", false: "missed"}[total.MeetsTheBar()])
	for _, miss := range shown {
		fmt.Println(miss)
	}
	return total, err
}

func row(name string, t zoo.Tally, cell func(part, whole int) string) {
	cells := []string{name, strconv.Itoa(t.Slow)}
	for _, n := range t.Graded {
		cells = append(cells, cell(n, t.Slow))
	}
	right := t.Graded[zoo.Right]
	cells = append(cells, cell(t.Culprits, right), cell(t.Resources, right), cell(t.Blamed, t.Slow))
	fmt.Println("|", strings.Join(cells, " | "), "|")
}

func concurrentRequests() (confidences []zoo.Confidence, err error) {
	fmt.Printf("Verdicts on slow spans, in %d waves of %d requests with different faults\n\n", *waves, zoo.Concurrency)
	fmt.Println("| Service | Slow spans | Right | Unknown | Wrong | Not scored |\n|---|--:|--:|--:|--:|--:|")
	services := zoo.Services
	if zoo.HasVirtualThreads() {
		services = append(services, zoo.VirtualThreads)
	}
	for _, service := range services {
		if !only.MatchString(service.Name) {
			continue
		}
		service.Config = config()
		score, err := service.Measure(*waves, 2)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", service.Name, err)
		}
		n := score.Total()
		fmt.Printf("| %s | %d | %s | %s | %s | %d |\n", service.Name, n, share(score.Right, n), share(score.Unknown, n), share(score.Wrong, n), score.Outweighed)
		for _, miss := range score.Misses[:min(*misses, len(score.Misses))] {
			fmt.Printf("%s: %s", miss.Fault, harness.Describe(miss.Span))
		}
		confidences = append(confidences, score.Confidences...)
	}
	fmt.Println()
	return confidences, nil
}

func calibration(confidences []zoo.Confidence) {
	fmt.Println("| causal.confidence | Verdicts | Claimed | Right |\n|---|--:|--:|--:|")
	for _, band := range [][2]float64{{0.5, 0.69}, {0.7, 0.89}, {0.9, 1}} {
		var n, right, hundredths int
		for _, c := range confidences {
			if c.Claimed >= band[0] && c.Claimed <= band[1] {
				hundredths += int(math.Round(100 * c.Claimed))
				n++
				if c.Right {
					right++
				}
			}
		}
		fmt.Printf("| %.2f to %.2f | %d | %s | %s |\n", band[0], band[1], n, share(hundredths, 100*n), share(right, n))
	}
}

func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// config gives `underspan run` the keys of the -ebpf and -causal flags.
func config() string {
	if *keys == "" && *causal == "" {
		return ""
	}
	return "yaml:{receivers: {ebpf: {" + *keys + "}}, processors: {causal: {" + *causal + "}}}"
}
