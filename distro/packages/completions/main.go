// Command completions writes into a directory what `underspan completion` prints for each shell.
// The scripts ask the program itself for every word, so they can be made where it cannot run.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: completions DIR")
	}
	root, dir := &cobra.Command{Use: "underspan"}, os.Args[1]
	if err := errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(dir, "underspan.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "underspan.zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "underspan.fish"), true),
	); err != nil {
		log.Fatal(err)
	}
}
