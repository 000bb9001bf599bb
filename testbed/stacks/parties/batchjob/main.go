// Command batchjob locks account 1 again and again, and sleeps with its transaction open.
package main

import (
	"log"
	"os"
	"time"

	"github.com/underspan/underspan/testbed/stacks/internal/pgwire"
)

// The rest is long enough for every waiter to get the row.
const hold, rest = 400 * time.Millisecond, 80 * time.Millisecond

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: batchjob HOST:PORT USER DATABASE")
	}
	log.Fatal(run(os.Args[1], os.Args[2], os.Args[3]))
}

func run(address, user, database string) error {
	conn, err := pgwire.Connect(address, user, database)
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		for _, step := range []struct {
			statement string
			then      time.Duration
		}{{"BEGIN", 0}, {"UPDATE accounts SET balance = balance + 1 WHERE id = 1", hold}, {"COMMIT", rest}} {
			if err := conn.Exec(step.statement); err != nil {
				return err
			}
			time.Sleep(step.then)
		}
	}
}
