// Command goscenes is the Go program of the zoo's incidents. It reads lines of a
// span's name, an action and its argument, with tabs between, and prints a line
// when it has done one.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/underspan/underspan/testbed/internal/tracing"
)

var tracer = otel.Tracer("zoo")

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	stopTracing, err := tracing.Start(ctx)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		words := strings.Split(lines.Text(), "\t")
		if len(words) != 3 || scenes[words[1]] == nil && bursts[words[1]] == nil {
			return fmt.Errorf("cannot do %q", lines.Text())
		}
		if burst := bursts[words[1]]; burst != nil {
			err = burst(ctx, words[0], words[2] == "1")
		} else {
			scenes[words[1]](words[2], func(work func(context.Context) error) {
				ctx, span := tracer.Start(ctx, words[0])
				defer span.End()
				err = work(ctx)
				compute(20 * time.Millisecond) // so that a control is long enough to be judged
			})
		}
		if err != nil {
			return err
		}
		fmt.Println("done")
	}
	return errors.Join(lines.Err(), stopTracing(ctx))
}

func compute(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}
