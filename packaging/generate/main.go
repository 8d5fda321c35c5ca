// Command generate writes the files that follow from the code into a share directory:
// manual pages, shell completions and the config's JSON Schema.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"harness/internal/cli"
	"harness/internal/config"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: generate SHARE_DIRECTORY")
		os.Exit(2)
	}
	if err := generate(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(share string) error {
	root := cli.Command()
	root.InitDefaultCompletionCmd()
	for name, write := range map[string]func(path string) error{
		"bash-completion/completions/harness":    func(path string) error { return root.GenBashCompletionFileV2(path, true) },
		"zsh/site-functions/_harness":            root.GenZshCompletionFile,
		"fish/vendor_completions.d/harness.fish": func(path string) error { return root.GenFishCompletionFile(path, true) },
		"harness/harness.schema.json":            writeSchema,
		"man/man1/harness.1":                     func(path string) error { return writeManual(root, filepath.Dir(path)) },
	} {
		path := filepath.Join(share, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), write(path)); err != nil {
			return err
		}
	}
	return nil
}

func writeSchema(path string) error {
	schema, err := config.JSONSchema()
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(schema, '\n'), 0o644)
}
