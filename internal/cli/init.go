package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"harness/internal/config"
	"harness/internal/problem"
)

func initCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a starter config",
		Long:  "Write a commented harness.toml to start from. A file that is already there is never touched.",
		Example: `  harness init
  harness init --config ./try.toml`,
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			path, err := a.configFile()
			if err != nil {
				return err
			}
			switch err := writeNew(path, config.Starter()); {
			case errors.Is(err, fs.ErrExist):
				return problem.Newf("config_exists", "%s already exists", path).Fix("edit it, or name another file with --config")
			case err != nil:
				return err
			case a.json:
				return printJSON(a, struct {
					Path string `json:"path"`
				}{path})
			}
			return a.done("wrote "+path, "try it: harness start clock, then harness attach clock")
		},
	}
}

func writeNew(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path)) // half a file would block the next attempt
	}
	return nil
}
